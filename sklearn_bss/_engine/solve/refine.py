"""Alternate between fitting the source model and solving, until a refit changes little."""

from typing import Any, NamedTuple

import numpy as np

from ..sources.histograms import Histograms, measure_histograms
from .iterate import Iterate
from .loop import Progress, below, run
from .problem import Problem, Solver
from .start import Start

# A round refits, then takes this many steps or cuts the residual this much.
MAX_ROUNDS, ROUND_STEPS, ROUND_GAIN = 12, 6, 20
AGREED = 5  # The rounds end when a refit leaves a residual within this many times tol.


class Solution(NamedTuple):
    problem: Problem
    iterate: Iterate
    state: Any  # The solver's.
    histograms: Histograms | None  # Those that the source model was last fitted to.


def refine(
    problem: Problem, solver: Solver, start: Start, tol: float, progress: Progress
) -> Solution:
    W, state, histograms = start.W, start.state, start.histograms
    data, misfits = problem.data, list[float]()
    adapts = problem.sources.can_adapt(data.count, len(W))
    for rounds_left in reversed(range(MAX_ROUNDS if adapts else 1)):
        if adapts:
            histograms = measure_histograms(data, W, histograms)
            problem = problem._replace(sources=problem.sources.fitted_to(histograms))
        iterate = problem.evaluate(W)
        # Where refits stop bringing agreement nearer, as on flat ground, any of them serves.
        misfits.append(iterate.residual)
        has_stalled = len(misfits) > 2 and misfits[-1] > misfits[-2] / 2
        if iterate.residual < AGREED * tol or has_stalled or not rounds_left or progress.is_over:
            break
        is_done = below(max(tol, iterate.residual / ROUND_GAIN))
        iterate, state = run(problem, solver, iterate, progress, is_done, state, ROUND_STEPS)
        # A refit would shift the solution by about this move times the sampling error.
        if np.abs(iterate.W @ W.T - W @ W.T).max() < tol * data.count**0.5:
            break
        W = iterate.W
    iterate, state = run(problem, solver, iterate, progress, below(tol), state)
    return Solution(problem, iterate, state, histograms)
