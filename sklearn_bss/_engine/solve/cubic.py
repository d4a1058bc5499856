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

MAX_STEPS = 100
SHORT_TURN = 0.1  # In radians. From here, Newton's steps converge for any nonlinearity.
FAINT = 0.1  # Of the largest curvature. Fainter pairs are not waited for.


def cubic_start(data: Whitened, W: np.ndarray, progress: Progress) -> Iterate:
    problem = Problem(data, Symmetric(), SourceModel(Cubic()))
    start = problem.evaluate(polar(W))
    return run(problem, DampedFixedPoint(), start, progress, is_settled, max_steps=MAX_STEPS)[0]


def is_settled(iterate: Iterate) -> bool:
    """Whether the next step is short, for all but nearly Gaussian pairs."""
    curvature = np.maximum(iterate.curvature, FAINT * iterate.curvature.max() + 1e-300)
    turn = iterate.gradient / (curvature[:, None] + curvature)
    return bool(np.vecdot(turn, turn).max() < SHORT_TURN**2)
