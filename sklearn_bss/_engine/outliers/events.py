"""Events: runs of rows that stand far out from the bulk."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.arrays import Constant, to_host
from ..data.products import centred, squared_lengths, times
from ..data.rows import Rows, is_within
from ..data.tiles import Sums, Tile
from ..prepare.whitening import Whitening
from .bulk import FAR, UNUSUAL, find_bulk

SAMPLE_ROWS, SAMPLE_PER_SOURCE = 4096, 16
FADE = 0.25  # Of an event's length, to each side.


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
    """None if there are no far rows, or too few to move a kurtosis by one."""
    n_sampled = max(SAMPLE_ROWS, SAMPLE_PER_SOURCE * whitening.n_components)
    bulk = rows.on_sample(n_sampled, partial(find_bulk, whitening))
    centre, matrix = Constant(bulk.centre), Constant(bulk.matrix.T)

    def kernel(tile: Tile) -> Sums:
        x = centred(tile.values, centre)
        squares = to_host(squared_lengths(times(x, matrix.like(x))))
        is_unusual = squares > UNUSUAL**2
        fourth = squares**2 * (squares > FAR**2)
        fourth = fourth.sum() if tile.weights is None else fourth @ to_host(tile.weights)
        return [tile.numbers_where(is_unusual)], [np.sqrt(squares[is_unusual])], fourth

    numbers, distances, fourth = rows.sum(kernel)
    if fourth * bulk.radius**4 < rows.n_rows:
        return None
    numbers, distances = np.concatenate(numbers), np.concatenate(distances)
    spans = _far_runs(numbers, distances > FAR, rows.X.shape[0])
    bounds = np.searchsorted(numbers, spans)
    peaks = np.array([first + distances[first:stop].argmax() for first, stop in bounds])
    tail = distances[~is_within(numbers, spans)]
    may_hide_others = bulk.is_dwarfed or whitening.is_reduced
    return Events(spans, numbers[peaks], distances[peaks], tail, may_hide_others)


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
