"""From a random matrix to a separation good enough for an algorithm's own equations."""

from typing import Any, NamedTuple

import numpy as np

from ..data.whitened import Whitened
from ..linalg import unit_rows
from ..prepare.whitening import Whitening
from ..sources.gaussianity import identifiable
from ..sources.histograms import Histograms, measure_histograms
from ..sources.models import SourceModel
from ..sources.temporal import with_spectra
from .cubic import MAX_STEPS, Settling, cubic_start
from .loop import Progress, run
from .problem import Algorithm, Problem
from .untangle import untangle


class Start(NamedTuple):
    """What one stage of a fit hands to the next."""

    W: np.ndarray
    sources: SourceModel
    is_warm: bool = False  # Whether W separates roughly.
    histograms: Histograms | None = None  # Of the first separation, if the sources adapt.
    has_faint_outputs: bool = False  # Which a sample could not tell from Gaussian.
    state: Any = None  # The solver's.
    is_firm: bool = False  # Whether W lies in a well so steep that rounding cannot lead it away.


def first_matrix(w_init: np.ndarray | None, random_state: Any, whitening: Whitening) -> np.ndarray:
    size = whitening.n_components
    if w_init is None:
        # Not the identity, which is a saddle point for symmetric data such as a factorial design.
        # It is drawn for the columns, so that similar data start alike even if their axes differ.
        axes = unit_rows(whitening.inverse[:, :size].T / whitening.units)
        return np.random.default_rng(random_state).standard_normal(axes.shape) @ axes.T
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
    W, kurtosis = cubic_start(data, start.W, progress)
    start = start._replace(W=W, is_warm=True)
    if len(W) == 1 or progress.is_over:
        return start
    if start.sources.can_adapt(data.count, len(W)):
        W = untangle(data, W, kurtosis)
        histograms = measure_histograms(data, W)
        start = Start(W, start.sources.suited_to(data, W, histograms), True, histograms)
    return _most_accurate_first(data, start) if algorithm.constraint.is_ordered else start


def temporal_start(data: Whitened, whitening: Whitening, start: Start) -> Start:
    """Let the sources be described by their spectra too, if that suits any of them."""
    if len(start.W) == 1:
        return start
    histograms = measure_histograms(data, start.W, start.histograms)
    sources = with_spectra(start.sources, data, whitening, start.W, histograms)
    return start if sources is start.sources else start._replace(sources=sources, state=None)


def _plain_start(data: Whitened, algorithm: Algorithm, start: Start, progress: Progress) -> Start:
    W = algorithm.constraint.project(start.W)
    if start.sources.adapts:  # Histograms of mixtures would choose knees at random.
        problem = Problem(data, algorithm.constraint, start.sources)
        first = problem.evaluate(W)
        W = run(problem, algorithm.solver, first, progress, Settling(), max_steps=MAX_STEPS)[0].W
    return start._replace(W=W)


def _with_faint_outputs_restarted(data: Whitened, start: Start, progress: Progress) -> Start:
    """Outputs that more rows still cannot tell from Gaussian may be mixtures of faint sources."""
    if not start.has_faint_outputs:
        return start
    is_faint = ~identifiable(measure_histograms(data, start.W, start.histograms))
    if not is_faint.any():
        return start
    faint, kurtosis = cubic_start(data, start.W[is_faint], Progress(progress.max_iter))
    W = start.W.copy()
    W[is_faint] = untangle(data, faint, kurtosis) if start.sources.adapts else faint
    return start._replace(W=W)


def _most_accurate_first(data: Whitened, start: Start) -> Start:
    """Sort the units by their one-unit error, gamma / tau^2."""
    histograms = start.histograms or measure_histograms(data, start.W)
    sources = start.sources.fitted_to(histograms) if start.histograms else start.sources
    statistics = histograms.describe(sources.nonlinearity)
    order = np.argsort(statistics.gamma / (statistics.tau**2 + 1e-300))
    kept = start.histograms and histograms.rearranged(order, np.ones(len(order)))
    return start._replace(W=start.W[order], histograms=kept)
