"""Separate what a cubic start leaves mixed, such as sources of zero kurtosis."""

import numpy as np

from ..data.whitened import Whitened
from ..sources.histograms import measure_histograms
from ..sources.models import LearnedScores
from .constraints import Symmetric
from .cubic import SHORT_TURN
from .loop import Goal, Progress, run
from .pairs import turn_pairs
from .problem import Problem
from .quasi_newton import QuasiNewton
from .snapping import snapped_turn

PURE_KURTOSIS = -1.1  # No even mixture of two independent sources has tails this light.
FAINT_KURTOSIS = 2.0  # The cube may have left outputs with less than this mixed,
NO_KURTOSIS = 0.5  # and it cannot see those with less than this at all.
# Smooth scores come first: sharp ones have false minima, most of all for discrete sources.
SMOOTHINGS, STEPS = (0.7, 0.6, 0.5, 0.4, 0.3, 0.2), 10


def untangle(data: Whitened, W: np.ndarray, kurtosis: np.ndarray) -> np.ndarray:
    """Turn pairs; then, among the doubtful outputs, follow learned scores while they find more."""
    is_free = kurtosis > PURE_KURTOSIS  # The others are pure, though they may be dependent.
    if is_free.sum() < 2:
        return W
    W, is_faint = W.copy(), np.abs(kurtosis) < FAINT_KURTOSIS
    is_turned, is_tied = np.zeros((2, len(W)), dtype=bool)
    W[is_free], is_turned[is_free], is_tied[is_free] = turn_pairs(data, W[is_free])
    # The algorithm's own equations will finish heavy-tailed outputs, however tied they are.
    is_mixed, is_doubtful = (is_turned | is_tied) & is_faint, is_turned | (is_faint & is_free)
    if is_doubtful.sum() > 2 and (is_mixed.any() or _may_hide_sources(kurtosis)):
        W[is_doubtful] = _follow_scores(data, W[is_doubtful])
    return W


def _may_hide_sources(kurtosis: np.ndarray) -> bool:
    """Whether the outputs that the cube cannot see are too many for turns of pairs to sort out.

    Sources without kurtosis scatter to both sides of zero. Real recordings stay above it.
    """
    unseen = kurtosis[np.abs(kurtosis) < NO_KURTOSIS]
    return len(unseen) > 3 and bool(np.mean(unseen < 0) >= 1 / 4)


def _follow_scores(data: Whitened, W: np.ndarray) -> np.ndarray:
    """Three or more sources can be mixed so that no turn of one pair helps."""
    histograms = measure_histograms(data, W)
    for smoothing in SMOOTHINGS:
        sources = LearnedScores().fitted_to(histograms.with_noise(smoothing))
        problem = Problem(data, Symmetric(), sources)
        end = run(problem, QuasiNewton(), problem.evaluate(W), Progress(STEPS), Goal(0, 0))[0]
        W, is_turned, is_tied = turn_pairs(data, snapped_turn(end.W, W, SHORT_TURN))
        histograms = measure_histograms(data, W)
        is_tied &= histograms.fourth - 3 < FAINT_KURTOSIS
        if not is_turned.any() and is_tied.sum() < 2:
            break
    return W
