"""From the caller's rows to a whitening and a start, with a plain word on whatever is amiss."""

import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from .._engine.arrays import Floats, to_host
from .._engine.covariance import Probe, check_finite, probe_rows
from .._engine.glitches import Glitches, rows_beyond
from .._engine.route import MIN_ROWS_PER_SOURCE
from .._engine.samples import Rows, Sums, Tile
from .._engine.whitening import Reduction, Whitening, symmetric_whitening

STREAM_GLITCH = 150.0  # In standard deviations of the stream so far.
MAX_COMPONENTS = 4096
MAX_EXACT_SIDE = 16384  # Of the covariance matrix that a full decomposition needs.


class Prepared(NamedTuple):
    rows: Rows  # With any glitches pulled in.
    whitening: Whitening
    probe: Probe


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=2)


def check_size(n_rows: int, n_columns: int, reduction: Reduction) -> None:
    if n_rows < 2:
        raise ValueError(
            f"Too few samples: X has {n_rows} sample of nonzero weight, and ICA needs many. "
            "Rows are samples; if yours are columns, pass X.T."
        )
    side, wanted = min(n_rows, n_columns), reduction.n_components
    _check_component_limit(side if wanted is None else min(side, int(wanted)))
    if side > MAX_EXACT_SIDE and not reduction.is_truncated(n_rows, n_columns):
        raise ValueError(
            f"X has more rows and more columns than the limit of {MAX_EXACT_SIDE} for a full "
            "decomposition. Set n_components to an integer of at most 2000."
        )


def _check_component_limit(n_components: int) -> None:
    if n_components > MAX_COMPONENTS:
        raise ValueError(
            f"{n_components} components are past the limit of {MAX_COMPONENTS}. "
            "Set n_components to a smaller integer."
        )


def whiten(rows: Rows, reduction: Reduction, probe: Probe) -> Prepared:
    whitening = reduction.whiten(rows, reduction.measure(rows, probe))
    _check_component_limit(whitening.n_components)
    return Prepared(rows, whitening, probe)


def whiten_capped(rows: Rows, reduction: Reduction, glitches: Glitches) -> Prepared:
    rest = whiten(glitches.pulled_in(rows, None), reduction, glitches.probe)
    return whiten(glitches.pulled_in(rows, rest.whitening.matrix), reduction, glitches.probe)


def accept_as_white(rows: Rows) -> Prepared:
    """Refuse rows that are further from white than sampling explains, and correct the rest."""
    probe = probe_rows(rows)
    spread = Reduction().measure(rows, probe)
    slack = 0.1 + 6 * np.sqrt(rows.n_columns / rows.effective_count)
    whitening = symmetric_whitening(spread, smallest=1 / (1 + min(slack, 3)))
    if whitening is None or np.abs(spread.mean).max() > min(slack, 1):
        raise ValueError(
            "whiten=False needs X to be centred and white already, with mean 0 and the identity "
            "for its covariance, and it is not. Use whiten='unit-variance'."
        )
    return Prepared(rows, whitening, probe)


def checked_batch(rows: Rows, whitening: Whitening, resolution: Floats) -> Rows:
    """A later batch of a stream, with its glitches judged against the rows before it."""

    def check(tile: Tile) -> Sums:
        check_finite(tile.values)
        return ()

    rows.sum(check)
    inverse_spread = 1 / np.where(whitening.deviation > 0, whitening.deviation, np.inf)
    glitches = rows_beyond(rows, Probe(whitening.mean, inverse_spread, resolution), STREAM_GLITCH)
    if not glitches.numbers:
        return rows
    if len(glitches.numbers) > max(5, rows.n_rows / 5):
        raise ValueError(
            f"{len(glitches.numbers)} of this batch's {rows.n_rows} rows are far larger than the "
            "stream so far. Check its units, or call fit to start anew."
        )
    warn_of_glitches(glitches.numbers, capped=True)
    return glitches.pulled_in(rows, whitening.matrix)


def warn_if_too_few_rows(prepared: Prepared) -> None:
    k, n_samples = prepared.whitening.n_components, prepared.rows.effective_count
    if n_samples < MIN_ROWS_PER_SOURCE * k:
        warn(
            f"Too few rows: {n_samples:.0f} cannot determine {k} components. If X is transposed "
            "(rows must be samples), pass X.T; otherwise set a smaller n_components."
        )


def warn_of_reduction(whitening: Whitening, wanted: int | float | None) -> None:
    k, deviation = whitening.n_components, whitening.deviation
    if isinstance(wanted, int) and wanted > k:
        warn(f"n_components={wanted} is above the rank of X, so it was clipped to {k}.")
    if k < len(whitening.matrix) or whitening.residual_deviation:
        small = np.flatnonzero((deviation > 0) & (deviation < 0.03 * deviation.max()))
        kept = np.sum((whitening.inverse[small, :k] / deviation[small, None]) ** 2, axis=1)
        if (kept < 0.05).any():
            warn(
                f"n_components={wanted} leaves out nearly all of columns "
                f"{listed(small[kept < 0.05])}, which are far smaller than the largest. If their "
                "units differ, put a StandardScaler before this step."
            )


def warn_of_glitches(numbers: Any, capped: bool) -> None:
    fate = (
        "Their weight in the fit was capped. Remove them, or give them a sample_weight of 0, to "
        "silence this warning."
        if capped
        else "They lie along components of their own, so they were kept as spikes of those sources."
    )
    warn(f"Rows {listed(numbers)} of X are far larger than the rest, like glitches. {fate}")


def listed(numbers: Any, most: int = 20) -> str:
    shown = str([int(number) for number in numbers[:most]])
    return shown if len(numbers) <= most else f"{shown} and {len(numbers) - most} more"


def starting_matrix(w_init: Any, random_state: Any, size: int) -> Floats:
    if w_init is None:
        if random_state is None:
            return _fixed_start(size)
        return np.random.default_rng(random_state).standard_normal((size, size))
    W = to_host(w_init)
    if W.shape != (size, size):
        raise ValueError(
            f"w_init must have shape ({size}, {size}), for the {size} components that are kept; "
            f"got {W.shape}."
        )
    W = check_array(W, dtype=float, input_name="w_init")
    if np.linalg.matrix_rank(W) < size:
        raise ValueError("w_init is singular. Pass an invertible matrix, or None.")
    return W / np.abs(W).max()


@lru_cache(maxsize=4)
def _fixed_start(size: int) -> Floats:
    """Not the identity, which is a saddle point for symmetric data such as a factorial design."""
    return np.random.default_rng(0).standard_normal((size, size))
