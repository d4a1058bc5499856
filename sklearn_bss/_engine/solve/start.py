"""From a random matrix to a separation good enough for an algorithm's own equations."""

from typing import Any, NamedTuple

import numpy as np

from ..data.whitened import Whitened
from ..sources.histograms import Histograms, measure_histograms
from ..sources.models import SourceModel
from .cubic import MAX_STEPS, cubic_start, is_settled
from .loop import Progress, run
from .problem import Algorithm, Problem
from .untangle import untangle


class Start(NamedTuple):
    """What one stage of a fit hands to the next."""

    W: np.ndarray
    sources: SourceModel
    is_warm: bool = False  # Whether W separates roughly.
    histograms: Histograms | None = None  # Of the first separation, if the sources adapt.
    faint: np.ndarray | None = None  # The outputs that a sample could not tell from Gaussian.
    state: Any = None  # The solver's.


def first_matrix(w_init: np.ndarray | None, random_state: Any, size: int) -> np.ndarray:
    if w_init is None:
        # Not the identity, which is a saddle point for symmetric data such as a factorial design.
        return np.random.default_rng(random_state).standard_normal((size, size))
    if w_init.shape != (size, size):
        raise ValueError(
            f"w_init must have shape ({size}, {size}), for the {size} components that are kept; "
            f"got {w_init.shape}."
        )
    if np.linalg.matrix_rank(w_init) < size:
        raise ValueError("w_init is singular. Pass an invertible matrix, or None.")
    return w_init / np.abs(w_init).max()


def warm_start(data: Whitened, algorithm: Algorithm, start: Start, progress: Progress) -> Start:
    if algorithm.is_plain:
        return _plain_start(data, algorithm, start, progress)
    if start.is_warm:
        return _with_faint_outputs_restarted(data, start, progress)
    cubic = cubic_start(data, start.W, progress)
    start = start._replace(W=cubic.W, is_warm=True)
    if len(cubic.W) == 1 or progress.is_over:
        return start
    if start.sources.can_adapt(data.count, len(cubic.W)):
        W = untangle(data, cubic.W, kurtosis=cubic.curvature)
        histograms = measure_histograms(data, W)
        start = Start(W, start.sources.suited_to(data, W, histograms), True, histograms)
    return _most_accurate_first(data, start) if algorithm.constraint.is_ordered else start


def _plain_start(data: Whitened, algorithm: Algorithm, start: Start, progress: Progress) -> Start:
    W = algorithm.constraint.project(start.W)
    if start.sources.adapts:  # Histograms of mixtures would choose knees at random.
        problem = Problem(data, algorithm.constraint, start.sources)
        first = problem.evaluate(W)
        W = run(problem, algorithm.solver, first, progress, is_settled, max_steps=MAX_STEPS)[0].W
    return start._replace(W=W)


def _with_faint_outputs_restarted(data: Whitened, start: Start, progress: Progress) -> Start:
    """More rows may show sources among the outputs that looked Gaussian in fewer."""
    if start.faint is None or not start.faint.any():
        return start
    W, cubic = start.W.copy(), cubic_start(data, start.W[start.faint], Progress(progress.max_iter))
    adapts = start.sources.adapts
    W[start.faint] = untangle(data, cubic.W, kurtosis=cubic.curvature) if adapts else cubic.W
    return start._replace(W=W)


def _most_accurate_first(data: Whitened, start: Start) -> Start:
    """Sort the units by their one-unit error, gamma / tau^2."""
    histograms = start.histograms or measure_histograms(data, start.W)
    sources = start.sources.fitted_to(histograms) if start.histograms else start.sources
    statistics = histograms.describe(sources.nonlinearity)
    order = np.argsort(statistics.gamma / (statistics.tau**2 + 1e-300))
    kept = start.histograms and histograms.rearranged(order, np.ones(len(order)))
    return start._replace(W=start.W[order], histograms=kept)
