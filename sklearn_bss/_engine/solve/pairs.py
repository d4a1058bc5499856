"""Find pairs of outputs that are still mixed, and turn them to their angle of least entropy."""

import numpy as np

from ..data.arrays import Array, Constant, namespace
from ..data.products import cross, weigh
from ..data.tiles import Sums
from ..data.whitened import Whitened
from ..sources import grid

ANGLES = 12  # In a quarter turn.
CIRCLE = np.exp(0.5j * np.pi / ANGLES * np.arange(2 * ANGLES)).view(float).reshape(-1, 2)
N_FEATURES = 3
SUSPECT = 22.0  # Of a statistic that is chi-squared, with 9 degrees of freedom, if independent.
STRONG = 0.05  # The same statistic for each row: such a pair is far from separated.
MAX_PAIRS, SCANNED_ROWS = 8, 100_000
NOTABLE_GAIN = 0.005  # In nats.


def turn_pairs(data: Whitened, W: np.ndarray) -> tuple[np.ndarray, bool]:
    """Turn dependent pairs to their angle of least entropy. Also say if any was far from it."""
    W, is_tangled = W.copy(), False
    for pair, dependence in ({(0, 1): 0.0} if len(W) == 2 else _suspects(data, W)).items():
        directions = CIRCLE @ W[pair, :]
        entropy = _entropies(data, directions).reshape(2, ANGLES).sum(axis=0)
        best = entropy.argmin()
        W[pair, :] = directions[best::ANGLES]
        has_turned_far = 1 < best < ANGLES - 1 and entropy[0] - entropy[best] > NOTABLE_GAIN
        is_tangled |= has_turned_far or dependence > STRONG * data.count + 2 * SUSPECT
    return W, is_tangled


def _suspects(data: Whitened, W: np.ndarray) -> dict[tuple[int, int], float]:
    """The most dependent disjoint pairs, by the correlations of bounded functions of each."""
    m = len(W)

    def kernel(t: Array, weights: Array | None) -> Sums:
        xp = namespace(t)
        u = t / (1 + xp.abs(t))
        square = u * u
        features = xp.concat([u, square, square * u, xp.ones_like(u[:, :1])], axis=1)
        return (cross(weigh(features, weights), features),)

    (products,) = data.average(W, kernel)
    covariance = products[:-1, :-1] - np.outer(products[-1, :-1], products[-1, :-1])
    blocks = covariance.reshape(N_FEATURES, m, N_FEATURES, m).transpose(1, 3, 0, 2)
    own = np.linalg.inv(blocks[range(m), range(m)] + 1e-6 * np.eye(N_FEATURES))
    regression = own[:, None] @ blocks
    dependence = np.einsum("klab,lkba->kl", regression, regression) * data.count
    # Each pair costs 24 histograms, so on many rows only the worst are tried.
    return _disjoint_pairs(
        dependence, SUSPECT, int(np.clip(SCANNED_ROWS / data.rows.n_rows, 2, MAX_PAIRS))
    )


def _disjoint_pairs(scores: np.ndarray, least: float, most: int) -> dict[tuple[int, int], float]:
    """The pairs with the highest scores, no output taken twice. It overwrites the scores."""
    pairs: dict[tuple[int, int], float] = {}
    scores.flat[:: len(scores) + 1] = 0
    while len(pairs) < most and scores.max() > least:
        first, second = sorted(divmod(int(scores.argmax()), len(scores)))
        pairs[first, second] = scores[first, second]
        scores[[first, second], :] = scores[:, [first, second]] = 0
    return pairs


def _entropies(data: Whitened, directions: np.ndarray) -> np.ndarray:
    origin = Constant(grid.origins(len(directions)))
    (mass,) = data.average(
        directions / grid.USUAL_SCALE, lambda t, weights: (grid.bin_weights(t, weights, origin),)
    )
    smooth = mass @ grid.noise(max(round(0.9 * data.count**-0.2, 2), 0.05))
    return np.vecdot(smooth, np.log(grid.WIDTHS / (smooth + 1e-300)))
