"""A sound start for a stream whose first batch was too short, or held no signal.

Recursive steps shrink too fast to find their way from a bad start. So rows are collected until
there are enough for a full fit, and then let go.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..data.rows import LocalRows
from ..fit import Settings, fit
from ..linalg import unit_rows
from ..maps import unmixer
from ..model import Diagnostics, Model, StreamState, in_columns
from ..prepare.covariance import NoVarianceError
from ..solve.problem import Algorithm
from ..solve.warm_up import MAX_SAMPLE_ENTRIES, rows_for_a_start
from ..sources.models import SourceModel
from .batch import QUIET, Batch

# A Laplace source's. A short fit claims far more wherever a source happens to be silent in it.
TRUSTED_SLOPE = 2.0
AGREEMENT = 0.9  # A fit to a few thousand rows correlates this well with a model that is right.


def first_state(model: Model) -> StreamState:
    """For a model that comes from a full fit."""
    histograms, k = model.histograms, len(model.components)
    slope = SourceModel(model.nonlinearity).normalised(histograms)[0].slope.clip(1, TRUSTED_SLOPE)
    hessian, n_rows = np.tile(slope[:, None], k), histograms.n_samples
    is_sound = n_rows >= _rows_needed(model) and model.diagnostics.identifiable.any()
    learned = hessian, n_rows, histograms.mass, n_rows
    return StreamState(*learned, model.whitening.mean, np.ones(k), 0.0, None if is_sound else ())


def collect(
    model: Model, state: StreamState, batch: Batch
) -> tuple[tuple[np.ndarray, np.ndarray], ...] | None:
    """The collected rows and weights, with this batch's. None while the model is sound."""
    if np.median(batch.power(np.eye(len(state.power)))) > 1 / QUIET:
        collected: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # All before it was silence.
    elif state.collected is None:
        return None
    else:
        collected = state.collected
    return (*collected, batch.data.rows.on_sample(_rows_needed(model), _copied))


def with_fresh_start(model: Model, algorithm: Algorithm) -> Model:
    """Fit the collected rows, if there are enough. The components keep their order and signs."""
    state, k = model.stream, len(model.components)
    assert state is not None
    if sum(weights.sum() for _, weights in state.collected or ()) < _rows_needed(model):
        return model
    values, weights = map(np.concatenate, zip(*state.collected or ()))
    waiting = replace(model, stream=state._replace(collected=()))
    try:
        found = fit(LocalRows(unmixer(model)(values), weights), algorithm, Settings()).model
    except NoVarianceError:
        return waiting
    if len(found.components) < k or not found.diagnostics.identifiable.any():
        return waiting

    correlation = unit_rows(found.mixing)
    order = linear_sum_assignment(np.abs(correlation), maximize=True)[1]
    matched = correlation[np.arange(k), order]
    if np.abs(matched).min() > AGREEMENT:
        return replace(model, stream=state._replace(collected=None))
    signs = np.copysign(1.0, matched)
    W = unit_rows(signs[:, None] * found.components[order] @ model.W)
    components, mixing = in_columns(model.whitening, W)
    model = replace(
        model,
        components=components,
        mixing=mixing,
        histograms=found.histograms.rearranged(order, signs),
        nonlinearity=found.nonlinearity.rearranged(order, signs),
        diagnostics=Diagnostics(*(each[order] for each in found.diagnostics)),
    )
    return replace(model, stream=first_state(model)._replace(collected=None))


def youth(model: Model) -> float:
    """From one towards zero, as the stream outgrows a start in rows that are worth a sample."""
    needed = _rows_needed(model) * np.median(model.diagnostics.memory)
    return float(needed / (needed + model.histograms.n_samples))


def _rows_needed(model: Model) -> int:
    return min(rows_for_a_start(len(model.components)), MAX_SAMPLE_ENTRIES // len(model.mixing))


def _copied(rows: LocalRows) -> tuple[np.ndarray, np.ndarray]:
    """The caller may reuse a batch's array. Weights are in rows, so that they count repeats."""
    values, weights = rows.gather()
    return values.astype(float), weights * (rows.count / rows.n_rows)
