"""Separate what a cubic start leaves mixed, such as sources of zero kurtosis."""

import numpy as np

from . import grid
from .arrays import Array, Constant, Floats, cross, namespace, weigh
from .density import blur
from .equations import Symmetric
from .iterate import Progress, iterate
from .learned_score import learn_scores
from .marginals import measure_marginals
from .samples import Sums, Whitened
from .updates import QuasiNewton

ANGLES = 12  # In a quarter turn.
CIRCLE = np.exp(0.5j * np.pi / ANGLES * np.arange(2 * ANGLES)).view(float).reshape(-1, 2)
N_FEATURES = 3
SUSPECT = 22.0  # Of a statistic that is chi-squared, with 9 degrees of freedom, if independent.
FAINT_KURTOSIS = 0.5
STRONG = 0.05  # The same statistic for each row: such a pair is far from separated.
MAX_PAIRS = 8
NOTABLE_GAIN = 0.005  # In nats.
# Smooth scores come first, in bins: sharp ones have false minima, most of all for discrete sources.
SMOOTHINGS, STEPS = (24, 20, 14, 10, 6, 6), 5


def untangle(samples: Whitened, W: Floats, kurtosis: Floats) -> Floats:
    W, is_tangled = _turn_pairs(samples, W)
    is_tangled |= bool(np.sum(np.abs(kurtosis) < FAINT_KURTOSIS) > 3)
    for smoothing in SMOOTHINGS:
        if not is_tangled or len(W) == 2:
            break
        # Three or more sources can be mixed so that no turn of one pair helps.
        equations = Symmetric(learn_scores(measure_marginals(samples, W), smoothing))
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
    dependence = np.triu(np.einsum("klab,lkba->kl", regression, regression), 1) * samples.count

    pairs: dict[tuple[int, int], float] = {}
    while len(pairs) < MAX_PAIRS:
        pair = divmod(int(dependence.argmax()), m)
        if dependence[pair] < SUSPECT:
            break
        pairs[pair] = dependence[pair]
        dependence[pair, :] = dependence[:, pair] = 0
    return pairs


def _entropies(samples: Whitened, directions: Floats) -> Floats:
    origin = Constant(grid.origins(len(directions)))
    (mass,) = samples.average(
        directions / grid.USUAL_SCALE, lambda t, weights: (grid.histograms(t, weights, origin),)
    )
    smooth = mass @ blur(max(round(30 * samples.count**-0.25), 1))
    return np.vecdot(mass, np.log(grid.WIDTHS / (smooth + 1e-300)))
