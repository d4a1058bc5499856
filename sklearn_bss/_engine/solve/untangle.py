"""Separate what a cubic start leaves mixed, such as sources of zero kurtosis."""

import numpy as np

from ..data.whitened import Whitened
from ..sources.histograms import measure_histograms
from ..sources.models import LearnedScores
from .constraints import Symmetric
from .loop import Progress, below, run
from .pairs import turn_pairs
from .problem import Problem
from .quasi_newton import QuasiNewton

FAINT_KURTOSIS = 0.5  # The cube may have left outputs with less than this mixed.
# Smooth scores come first: sharp ones have false minima, most of all for discrete sources.
SMOOTHINGS, STEPS = (0.7, 0.6, 0.5, 0.4, 0.3, 0.2), 5


def untangle(data: Whitened, W: np.ndarray, kurtosis: np.ndarray) -> np.ndarray:
    """Turn pairs, and follow learned scores, for as long as either finds more to separate."""
    W, is_tangled = turn_pairs(data, W)
    is_tangled |= bool(np.sum(np.abs(kurtosis) < FAINT_KURTOSIS) > 3)
    for smoothing in SMOOTHINGS:
        if not is_tangled or len(W) == 2:
            break
        # Three or more sources can be mixed so that no turn of one pair helps.
        sources = LearnedScores().fitted_to(measure_histograms(data, W).with_noise(smoothing))
        problem = Problem(data, Symmetric(), sources)
        start = problem.evaluate(W)
        end = run(problem, QuasiNewton(), start, Progress(STEPS), below(0))[0]
        W, is_tangled = turn_pairs(data, end.W)
        is_tangled |= any(end.curvature > 1.5 * start.curvature + 0.03)  # A source is emerging.
    return W
