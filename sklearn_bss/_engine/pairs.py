"""Find pairs of outputs that are stuck in a mixture, and turn them out of it."""

import numpy as np

from . import grid
from .arrays import Array, Constant, Floats, cross, namespace, weigh
from .density import blur
from .samples import Sums, Whitened

ANGLES = 12  # In a quarter turn.
SUSPECT = 22.0  # Of a statistic that is chi-squared, with 9 degrees of freedom, if independent.
MAX_PAIRS, MAX_SWEEPS = 8, 6
N_FEATURES = 3
CIRCLE = np.exp(0.5j * np.pi / ANGLES * np.arange(2 * ANGLES)).view(float).reshape(-1, 2)


def untangle(samples: Whitened, W: Floats) -> Floats:
    """Turn dependent pairs to their angle of least entropy, until none has far to turn."""
    W = W.copy()
    for _ in range(MAX_SWEEPS):
        has_turned_far = False
        for pair in [(0, 1)] if len(W) == 2 else _suspects(samples, W):
            directions = CIRCLE @ W[pair, :]
            best = _entropies(samples, directions).reshape(2, ANGLES).sum(axis=0).argmin()
            W[pair, :] = directions[best::ANGLES]
            has_turned_far |= 1 < best < ANGLES - 1
        if not has_turned_far or len(W) == 2:
            break
    return W


def _suspects(samples: Whitened, W: Floats) -> list[tuple[int, int]]:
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

    pairs: list[tuple[int, int]] = []
    while len(pairs) < MAX_PAIRS:
        pair = divmod(int(dependence.argmax()), m)
        if dependence[pair] < SUSPECT:
            break
        pairs.append(pair)
        dependence[pair, :] = dependence[:, pair] = 0
    return pairs


def _entropies(samples: Whitened, directions: Floats) -> Floats:
    origin = Constant(grid.origins(len(directions)))
    (mass,) = samples.average(
        directions / grid.USUAL_SCALE, lambda t, weights: (grid.histograms(t, weights, origin),)
    )
    smooth = mass @ blur(max(round(30 * samples.count**-0.25), 1))
    return np.vecdot(mass, np.log(grid.WIDTHS / (smooth + 1e-300)))
