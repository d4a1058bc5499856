"""Outliers are the far events that no source accounts for."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.rows import LocalRows, Rows
from ..data.runs import on_runs
from ..data.whitened import outputs_on_host
from ..model import patterns
from ..prepare.covariance import NoVarianceError
from ..prepare.reduction import Reduction
from ..prepare.whitening import Whitening, whiten
from ..solve.warm_up import rows_for_a_start
from ..sources.models import MIN_ROWS_PER_SOURCE
from .attribution import are_unexplained
from .bulk import BULK
from .events import FADE, Events, find_events
from .outputs import Outputs, separate_bulk

NO_SPANS = np.empty((0, 2), dtype=int)
MOST_SET_ASIDE = (1 - BULK) * (1 + 2 * FADE)  # All the rows outside the bulk, with their ends.
MAX_LAYERS = 4  # Of far rows that hide one another.
ROUGH_PASSES = 4  # Of a truncated reduction. A sample's axes are only rough anyway.
SPARED = 0.25  # Of one source. An event that needs a dimension of its own costs a whole one.


class Cleaned(NamedTuple):
    rows: Rows  # Without the outliers.
    whitening: Whitening
    outlier_spans: np.ndarray = NO_SPANS


def set_outliers_aside(
    rows: Rows, whitening: Whitening, reduction: Reduction, is_temporal: bool
) -> Cleaned:
    """`whitening` is that of all the rows."""
    everything = Cleaned(rows, whitening)
    if rows.count < MIN_ROWS_PER_SOURCE * whitening.n_components:
        return everything  # Too few rows to say what is ordinary.
    with np.errstate(all="ignore"):  # A glitch may be of any size, and overflow counts as far.
        events, bulk = _peel(rows, whitening, reduction)
        if events is None:
            return everything
        n_sampled = rows_for_a_start(bulk.n_components)
        ordinary = rows.without(events.spans)
        outputs = ordinary.on_sample(n_sampled, partial(separate_bulk, bulk))
        is_noise = outputs.is_gaussian
        if is_temporal and on_runs(ordinary, n_sampled, partial(_spectra_differ, bulk)):
            is_noise = np.zeros_like(is_noise)
        if _have_room(events, outputs, is_noise, whitening):
            return everything
        spans = events.spans[are_unexplained(rows, events, outputs)]
    if not len(spans):
        return everything
    kept = rows.without(spans)
    return Cleaned(kept, whiten(kept, reduction), spans)


def _peel(
    rows: Rows, whitening: Whitening, reduction: Reduction
) -> tuple[Events | None, Whitening]:
    """All far events, and the whitening of a sample of the other rows."""
    events, rest = None, rows
    whiten_roughly = partial(whiten, reduction=reduction._replace(max_passes=ROUGH_PASSES))
    for _ in range(MAX_LAYERS):
        found = find_events(rest, whitening)
        if found is None:
            break
        found = found if events is None else events.joined(found)
        rest = rows.without(found.spans)
        if rest.n_rows < (1 - MOST_SET_ASIDE) * rows.n_rows:
            break  # The events are the data.
        n_sampled = rows_for_a_start(whitening.n_components)
        try:
            events, whitening = found, rest.on_sample(n_sampled, whiten_roughly)
        except NoVarianceError:
            break  # So they are, too, if all else is silence.
        if not events.may_hide_others:
            break
    return events, whitening


def _spectra_differ(whitening: Whitening, runs: LocalRows) -> bool:
    """Then Gaussian sources can be told apart. Their covariance at lag one shows it."""
    z = outputs_on_host(runs, whitening.mean, whitening.leading)[0]
    lagged = z[1:].T @ z[:-1] / np.mean(z * z) / len(z)
    # By chance, its eigenvalues would spread over about 3 sqrt(m / n).
    return np.ptp(np.linalg.eigvalsh(lagged + lagged.T)) / 2 > 9 * np.sqrt(z.shape[1] / len(z))


def _have_room(events: Events, outputs: Outputs, is_noise: np.ndarray, whole: Whitening) -> bool:
    """Whether the events lie where the bulk has only noise, as speech does in a quiet room.

    With covariance C, the cleanest output for a source with pattern a has the power 1 / a' C^-1 a.
    So a source is spared if its pattern still has unit length when whitened with the events.
    """
    # A bulk that is mostly one point, and lacks a dimension, is the silence of sparse sources.
    is_silence = outputs.radius <= 1 and len(outputs.W) < whole.n_components
    if is_silence or is_noise.all():
        return True
    white = whole.leading @ patterns(outputs.whitening, outputs.W)[:, ~is_noise]
    loss = np.maximum(1 - np.vecdot(white.T, white.T), 0).sum()
    # A few rows fit into any room, and show no source.
    room = whole.n_components - white.shape[1]
    least_rows = MIN_ROWS_PER_SOURCE * min(room, len(events.spans))
    return bool(loss < SPARED and np.diff(events.spans).sum() >= least_rows)
