"""Separate what a cubic start leaves mixed, such as sources of zero kurtosis."""

import numpy as np

from . import grid
from .arrays import Array, Constant, Floats, cross, namespace, weigh
from .equations import Point, Symmetric
from .iterate import Progress, iterate
from .learned_score import learn_scores
from .marginals import measure_marginals
from .samples import Sums, Whitened
from .updates import QuasiNewton

ANGLES = 12  # In a quarter turn.
CIRCLE = np.exp(0.5j * np.pi / ANGLES * np.arange(2 * ANGLES)).view(float).reshape(-1, 2)
N_FEATURES = 3
SUSPECT = 22.0  # Of a statistic that is chi-squared, with 9 degrees of freedom, if independent.
STRONG = 0.05  # The same statistic for each row: such a pair is far from separated.
MAX_PAIRS, SCANNED_ROWS = 8, 100_000
FAINT_KURTOSIS = 0.5  # The cube may have left outputs with less than this mixed.
NOTABLE_GAIN = 0.005  # In nats.
# Smooth scores come first: sharp ones have false minima, most of all for discrete sources.
SMOOTHINGS, STEPS = (0.7, 0.6, 0.5, 0.4, 0.3, 0.2), 5


def off_saddles(samples: Whitened, point: Point) -> Floats:
    """Turn by 45 degrees the pairs of a cubic solution to which that gives more kurtosis."""

    def kernel(y: Array, weights: Array | None) -> Sums:
        y *= y
        return (cross(weigh(y, weights), y),)

    (squares,) = samples.average(point.W, kernel)
    kurtosis, size = squares.diagonal() - 3, point.bend
    turned = np.abs(kurtosis[:, None] + kurtosis + 6 * (squares - 1)) / 2
    pairs = _disjoint_pairs(
        turned - 1.2 * (size[:, None] + size), 10 / samples.count**0.5, len(size)
    )
    if not pairs:
        return point.W
    W = point.W.copy()
    for pair in pairs:
        W[pair, :] = CIRCLE[ANGLES // 2 :: ANGLES] @ W[pair, :]
    return W


def untangle(samples: Whitened, W: Floats, kurtosis: Floats) -> Floats:
    """Turn pairs, and follow learned scores, for as long as either finds more to separate."""
    W, is_tangled = _turn_pairs(samples, W)
    is_tangled |= bool(np.sum(np.abs(kurtosis) < FAINT_KURTOSIS) > 3)
    for smoothing in SMOOTHINGS:
        if not is_tangled or len(W) == 2:
            break
        # Three or more sources can be mixed so that no turn of one pair helps.
        equations = Symmetric(learn_scores(measure_marginals(samples, W).with_noise(smoothing)))
        start = equations.evaluate(samples, W)
        end = iterate(samples, equations, QuasiNewton(), start, Progress(STEPS), lambda _: False)
        W, is_tangled = _turn_pairs(samples, end.W)
        is_tangled |= any(end.bend > 1.5 * start.bend + 0.03)  # A source is still emerging.
    return W


def _turn_pairs(samples: Whitened, W: Floats) -> tuple[Floats, bool]:
    """Turn dependent pairs to their angle of least entropy. Also say if any was far from it."""
    W, is_tangled = W.copy(), False
    for pair, dependence in ({(0, 1): 0.0} if len(W) == 2 else _suspects(samples, W)).items():
        directions = CIRCLE @ W[pair, :]
        entropy = _entropies(samples, directions).reshape(2, ANGLES).sum(axis=0)
        best = entropy.argmin()
        W[pair, :] = directions[best::ANGLES]
        has_turned_far = 1 < best < ANGLES - 1 and entropy[0] - entropy[best] > NOTABLE_GAIN
        is_tangled |= has_turned_far or dependence > STRONG * samples.count + 2 * SUSPECT
    return W, is_tangled


def _suspects(samples: Whitened, W: Floats) -> dict[tuple[int, int], float]:
    """The most dependent disjoint pairs, by the correlations of bounded functions of each."""
    m = len(W)

    def kernel(t: Array, weights: Array | None) -> Sums:
        xp = namespace(t)
        u = t / (1 + xp.abs(t))
        square = u * u
        features = xp.concat([u, square, square * u, xp.ones_like(u[:, :1])], axis=1)
        return (cross(weigh(features, weights), features),)

    (products,) = samples.average(W, kernel)
    covariance = products[:-1, :-1] - np.outer(products[-1, :-1], products[-1, :-1])
    blocks = covariance.reshape(N_FEATURES, m, N_FEATURES, m).transpose(1, 3, 0, 2)
    own = np.linalg.inv(blocks[range(m), range(m)] + 1e-6 * np.eye(N_FEATURES))
    regression = own[:, None] @ blocks
    dependence = np.einsum("klab,lkba->kl", regression, regression) * samples.count
    # Each pair costs 24 histograms, so on many rows only the worst are tried.
    return _disjoint_pairs(
        dependence, SUSPECT, int(np.clip(SCANNED_ROWS / samples.rows.n_rows, 2, MAX_PAIRS))
    )


def _disjoint_pairs(scores: Floats, least: float, most: int) -> dict[tuple[int, int], float]:
    """The pairs with the highest scores, no output taken twice. It overwrites the scores."""
    pairs: dict[tuple[int, int], float] = {}
    scores.flat[:: len(scores) + 1] = 0
    while len(pairs) < most and scores.max() > least:
        first, second = sorted(divmod(int(scores.argmax()), len(scores)))
        pairs[first, second] = scores[first, second]
        scores[[first, second], :] = scores[:, [first, second]] = 0
    return pairs


def _entropies(samples: Whitened, directions: Floats) -> Floats:
    origin = Constant(grid.origins(len(directions)))
    (mass,) = samples.average(
        directions / grid.USUAL_SCALE, lambda t, weights: (grid.histograms(t, weights, origin),)
    )
    smooth = mass @ grid.noise(max(round(0.9 * samples.count**-0.2, 2), 0.05))
    return np.vecdot(smooth, np.log(grid.WIDTHS / (smooth + 1e-300)))
