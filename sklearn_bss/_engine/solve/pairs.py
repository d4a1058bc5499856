"""Find pairs of outputs that are still mixed, and turn them to their angle of least entropy."""

import numpy as np

from ..data.arrays import Array, Constant, namespace
from ..data.buffers import elementwise
from ..data.products import cross, total, weigh
from ..data.tiles import Sums
from ..data.whitened import Whitened
from ..sources import grid

ANGLES = 12  # In a quarter turn. Newton's steps finish from the nearest.
CIRCLE = np.exp(0.5j * np.pi / ANGLES * np.arange(2 * ANGLES)).view(float).reshape(-1, 2)
N_FEATURES = 3
SUSPECT = 22.0  # The 99th percentile of chi-squared with 9 degrees of freedom.
TIED = 0.05  # The same statistic for each row: such a pair is far from separated.
MAX_PAIRS, SCANNED_ROWS = 8, 50_000  # Each pair costs 24 histograms, so only the worst are tried.
NOTABLE_GAIN = 0.005  # In nats.


def turn_pairs(data: Whitened, W: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Also say which outputs were turned far, and which were strongly tied to another."""
    W, (is_turned, is_tied) = W.copy(), np.zeros((2, len(W)), dtype=bool)
    suspects = {(0, 1): 0.0} if len(W) == 2 else _suspects(data, W)
    pairs = [list(pair) for pair in suspects]
    if not pairs:
        return W, is_turned, is_tied
    directions = CIRCLE @ W[pairs]
    entropies = _entropies(data, np.vstack(directions)).reshape(-1, 2, ANGLES).sum(axis=1)
    for pair, dependence, turned, entropy in zip(pairs, suspects.values(), directions, entropies):
        best = entropy.argmin()
        W[pair] = turned[best::ANGLES]
        is_turned[pair] = 1 < best < ANGLES - 1 and entropy[0] - entropy[best] > NOTABLE_GAIN
        is_tied[pair] = dependence > TIED * data.count + 2 * SUSPECT
    return W, is_turned, is_tied


def _suspects(data: Whitened, W: np.ndarray) -> dict[tuple[int, int], float]:
    """The most dependent disjoint pairs, by the canonical correlations of bounded functions."""
    m = len(W)

    def kernel(y: Array, weights: Array | None) -> Sums:
        u = elementwise("abs", y)
        u += 1.0
        u = elementwise("divide", y, u)
        square = elementwise("square", u)
        features = namespace(y).concat([u, square, elementwise("multiply", square, u)], axis=1)
        return total(features, weights), cross(weigh(features, weights), features)

    mean, products = data.average(W, kernel)
    covariance = products - mean[:, None] * mean
    blocks = covariance.reshape(N_FEATURES, m, N_FEATURES, m).transpose(1, 3, 0, 2)
    own = np.linalg.inv(blocks[range(m), range(m)] + 1e-6 * np.eye(N_FEATURES))
    regression = own[:, None] @ blocks
    dependence = np.einsum("klab,lkba->kl", regression, regression) * data.count
    most = int(np.clip(SCANNED_ROWS / data.rows.n_rows, 2, MAX_PAIRS))
    return _disjoint_pairs(dependence, SUSPECT, most)


def _disjoint_pairs(scores: np.ndarray, least: float, most: int) -> dict[tuple[int, int], float]:
    """The pairs with the highest scores, no output taken twice."""
    pairs: dict[tuple[int, int], float] = {}
    scores = np.triu(scores, 1)
    while len(pairs) < most and scores.max() > least:
        pair = divmod(int(scores.argmax()), len(scores))
        pairs[pair] = scores[pair]
        scores[pair, :] = scores[:, pair] = 0
    return pairs


def _entropies(data: Whitened, directions: np.ndarray) -> np.ndarray:
    origin = Constant(grid.origins(len(directions)))
    (mass,) = data.average(
        directions / grid.USUAL_SCALE, lambda t, weights: (grid.bin_weights(t, weights, origin),)
    )
    bandwidth = max(round(0.9 * data.count**-0.2, 2), 0.05)  # Silverman's rule.
    smooth = mass @ grid.noise(bandwidth)
    return np.vecdot(smooth, np.log(grid.WIDTHS / (smooth + 1e-300)))
