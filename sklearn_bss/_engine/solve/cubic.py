"""Cubic FastICA as a start. Douglas shows that only separating solutions attract it."""

import numpy as np

from ..data.arrays import Array
from ..data.products import cross, weigh
from ..data.tiles import Sums
from ..data.whitened import Whitened
from ..linalg import polar
from ..sources.models import SourceModel
from ..sources.nonlinearities import Cubic
from .constraints import Symmetric
from .fixed_point import DampedFixedPoint
from .iterate import Iterate
from .loop import Progress, run
from .pairs import disjoint_pairs
from .problem import Problem
from .snapping import snapped_turn

MAX_STEPS = 100
SHORT_TURN = 0.1  # In radians. From here, Newton's steps converge for any nonlinearity.
FAINT = 0.1  # Of the largest curvature. Fainter pairs are not waited for.


def cubic_start(data: Whitened, W: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The rows of W, turned within their span, and the outputs' kurtoses."""
    problem = Problem(data, Symmetric(), SourceModel(Cubic()))
    W = origin = polar(W)
    for _ in range(2):
        iterate = problem.evaluate(W)
        iterate = run(problem, DampedFixedPoint(), iterate, progress, Settling(), None, MAX_STEPS)[
            0
        ]
        if progress.is_over:
            return iterate.W, _kurtosis(iterate)
        # Steps are short beside a saddle too, and other nonlinearities can stick there.
        W = _off_saddles(data, iterate)
        if W is iterate.W:
            break
    return snapped_turn(iterate.W, origin, SHORT_TURN), _kurtosis(iterate)


def _off_saddles(data: Whitened, iterate: Iterate) -> np.ndarray:
    """Turn by 45 degrees the pairs to which that gives plainly more kurtosis."""

    def kernel(y: Array, weights: Array | None) -> Sums:
        y *= y
        return (cross(weigh(y, weights), y),)

    (squares,) = data.average(iterate.W, kernel)
    own, size = _kurtosis(iterate), iterate.curvature
    turned = np.abs(own[:, None] + own + 6 * (squares - 1)) / 2
    # A kurtosis has the standard error sqrt(24 / N).
    pairs = disjoint_pairs(turned - (size[:, None] + size), 2 * (24 / data.count) ** 0.5, len(own))
    W = iterate.W.copy() if pairs else iterate.W
    for pair in pairs:
        W[pair, :] = np.array([[1, 1], [-1, 1]]) @ W[pair, :] / np.sqrt(2)
    return W


class Settling:
    """Tells when the next step is short, for all but nearly Gaussian pairs.

    Short steps that shrink fast or grow may be on their way past a saddle, and are cheap to follow.
    """

    turn = np.inf

    def __call__(self, iterate: Iterate) -> bool:
        curvature = np.maximum(iterate.curvature, FAINT * iterate.curvature.max() + 1e-300)
        turns = iterate.gradient / (curvature[:, None] + curvature)
        earlier, self.turn = self.turn, np.vecdot(turns, turns).max() ** 0.5
        is_creeping = earlier / 2 < self.turn <= earlier
        return bool(self.turn < (SHORT_TURN if is_creeping else SHORT_TURN**2))


def _kurtosis(iterate: Iterate) -> np.ndarray:
    return iterate.moments.cross.diagonal() - 3
