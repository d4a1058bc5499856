"""Events: runs of rows that stand far out from the bulk."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.arrays import Constant, to_host
from ..data.products import projected, squared_lengths
from ..data.rows import Rows, is_within
from ..data.tiles import Sums, Tile
from ..prepare.whitening import Whitening
from .bulk import FAR, UNUSUAL, find_bulk

SAMPLE_ROWS, SAMPLE_PER_SOURCE = 4096, 16
FADE = 0.25  # Of an event's length, to each side.
# Real recordings have some events that are barely far. The mildest are left alone, as long as the
# mean fourth power of their distances stays below a share for each pair of sources.
MILD, TOLERATED = 7.0, 2e-4


class Events(NamedTuple):
    spans: np.ndarray  # (n, 2): the first row of each, and the row after its last.
    peaks: np.ndarray  # (n,): its furthest row.
    heights: np.ndarray  # (n,): that row's distance, in radii of the bulk.
    tail: np.ndarray  # The distances of the unusual rows that are in no event.
    may_hide_others: bool

    def joined(self, lower: "Events") -> "Events":
        """With the events that were found once these were gone."""
        spans = _union(np.vstack([self.spans, lower.spans]))
        peaks = np.r_[self.peaks, lower.peaks]
        heights = np.r_[self.heights * lower.heights.max(), lower.heights]
        chosen = np.unique(np.searchsorted(spans[:, 0], peaks, side="right"), return_index=True)[1]
        return Events(spans, peaks[chosen], heights[chosen], lower.tail, lower.may_hide_others)


def find_events(rows: Rows, whitening: Whitening) -> Events | None:
    """None if there are none that could do harm."""
    n_sampled = max(SAMPLE_ROWS, SAMPLE_PER_SOURCE * whitening.n_components)
    bulk = rows.on_sample(n_sampled, partial(find_bulk, whitening))
    centre, matrix = Constant(bulk.centre), Constant(bulk.matrix.T)

    def kernel(tile: Tile) -> Sums:
        squares = to_host(squared_lengths(projected(tile.values, centre, matrix)))
        is_unusual = squares > UNUSUAL**2
        weights = 1.0 if tile.weights is None else to_host(tile.weights)[is_unusual]
        squares = squares[is_unusual]
        return [tile.numbers_where(is_unusual)], [np.sqrt(squares)], [weights * squares**2]

    numbers, distances, fourths = map(np.concatenate, rows.sum(kernel))
    if not (distances > FAR).any():
        return None
    spans = _far_runs(numbers, distances > FAR, rows.X.shape[0])
    members = [slice(*bounds) for bounds in np.searchsorted(numbers, spans)]
    peaks = np.array([each.start + distances[each].argmax() for each in members])
    harms = np.where(distances[peaks] < MILD, [fourths[each].sum() for each in members], np.inf)
    order = harms.argsort()
    tolerated = TOLERATED * whitening.n_components**2 * rows.n_rows
    harmful = np.sort(order[harms[order].cumsum() > tolerated])
    if not len(harmful):
        return None
    spans, peaks = spans[harmful], peaks[harmful]
    tail = distances[~is_within(numbers, spans)]
    return Events(spans, numbers[peaks], distances[peaks], tail, bulk.may_hide_others)


def _far_runs(numbers: np.ndarray, is_far: np.ndarray, n_rows: int) -> np.ndarray:
    """Runs of unusual rows that reach far.

    An oscillation passes through zero between its lobes, which must not pass for a source that
    recurs. So two runs are joined across a gap that is shorter than either.
    """
    runs = runs_of(numbers)
    lengths, gaps = np.diff(runs)[:, 0], runs[1:, 0] - runs[:-1, 1]
    runs = _joined_where(runs, gaps < np.minimum(lengths[1:], lengths[:-1]))
    runs = runs[np.diff(np.searchsorted(numbers[is_far], runs))[:, 0] > 0]
    # A slow event fades in and out, and its faint ends would still make a component.
    return _union((runs + (np.diff(runs) * FADE).astype(int) * [-1, 1]).clip(0, n_rows))


def _union(spans: np.ndarray) -> np.ndarray:
    spans = spans[spans[:, 0].argsort()]
    return _joined_where(spans, spans[1:, 0] <= np.maximum.accumulate(spans[:-1, 1]))


def runs_of(numbers: np.ndarray) -> np.ndarray:
    """The spans that sorted row numbers fill."""
    return _joined_where(np.column_stack([numbers, numbers + 1]), np.diff(numbers) == 1)


def _joined_where(spans: np.ndarray, joins_next: np.ndarray) -> np.ndarray:
    firsts = np.flatnonzero(np.r_[True, ~joins_next])
    return np.column_stack([spans[firsts, 0], np.maximum.reduceat(spans[:, 1], firsts)])
