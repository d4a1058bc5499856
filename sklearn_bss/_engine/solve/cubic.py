"""Cubic FastICA as a start. Douglas shows that only separating solutions attract it."""

import numpy as np

from ..data.whitened import Whitened
from ..linalg import polar
from ..sources.models import SourceModel
from ..sources.nonlinearities import Cubic
from .constraints import Symmetric
from .fixed_point import DampedFixedPoint
from .iterate import Iterate
from .loop import Progress, run
from .problem import Problem
from .snapping import snapped_turn

MAX_STEPS = 100
SHORT_TURN = 0.1  # In radians. From here, Newton's steps converge for any nonlinearity.
FAINT = 0.1  # Of the largest curvature. Fainter pairs are not waited for.


def cubic_start(data: Whitened, W: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The rows of W, turned within their span, and the outputs' kurtoses."""
    problem = Problem(data, Symmetric(), SourceModel(Cubic()))
    origin = polar(W)
    start = problem.evaluate(origin)
    end = run(problem, DampedFixedPoint(), start, progress, Settling(), max_steps=MAX_STEPS)[0]
    W = end.W if progress.is_over else snapped_turn(end.W, origin, SHORT_TURN)
    return W, end.moments.cross.diagonal() - 3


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
