"""Attribute each far row to a source, or to a chance meeting of several, if that can be done."""

import numpy as np

from ..data.rows import Rows
from ..data.tiles import Sums, Tile
from .bulk import FAR
from .events import Events
from .outputs import Outputs
from .recurrence import ORDINARY, Direction, accidental_share, source_directions

CHANCE = 0.01  # Odd rows are outliers if chance accounts for less than this share of them.


def are_unexplained(rows: Rows, events: Events, outputs: Outputs) -> np.ndarray:
    """Whether each event has a far row that neither one source nor chance explains."""
    k, directions = len(outputs.W), source_directions(rows, events, outputs)

    def kernel(tile: Tile) -> Sums:
        y = outputs.of_rows(tile.values)
        source, rest = _without_best_source(y, outputs, directions)
        powers = np.square([y, rest, _without_best_source(rest, outputs, directions)[1]]).sum(
            axis=2
        )
        powers[2] = np.maximum(powers[2] - outputs.leak * powers[0], 0)
        return [np.asarray(tile.numbers)], [source], [np.sqrt(powers.T)]

    numbers, source, lengths = map(np.concatenate, rows.within(events.spans).sum(kernel))
    is_far = ~(lengths[:, 0] < FAR)  # NaN, from overflow, is far and odd.
    is_odd = is_far & ~(lengths[:, 1] < ORDINARY)
    if 2 * is_odd.sum() <= is_far.sum() + 1:  # Peaks meet less often than they come alone.
        is_odd &= _share_of_chance(source, lengths, is_odd, events.tail, rows.n_rows) < CHANCE
    by_accident = _have_any(events, numbers[is_odd]).sum() * accidental_share(k)
    is_along = is_far & ~is_odd
    is_odd |= is_along & (np.bincount(source, is_along)[source] < by_accident)
    return _have_any(events, numbers[is_odd])


def _have_any(events: Events, numbers: np.ndarray) -> np.ndarray:
    return np.diff(np.searchsorted(numbers, events.spans))[:, 0] > 0


def _without_best_source(
    y: np.ndarray, outputs: Outputs, directions: list[Direction]
) -> tuple[np.ndarray, np.ndarray]:
    """The source that holds most of each row, and the rest. The k outputs are numbered first."""
    k = len(outputs.W)
    own = np.square(y[:, :k]) * outputs.has_tails
    along = [np.square(y @ basis).sum(axis=1) for basis, _ in directions]
    source = np.column_stack([own, *along]).argmax(axis=1)
    rest = y.copy()
    rest[:, :k] *= (np.arange(k) != source[:, None]) | ~outputs.has_tails
    for number, (basis, slack) in enumerate(directions, start=k):
        rows = y[source == number]
        off = rows - rows @ basis @ basis.T
        is_beyond_slack = np.vecdot(off, off) >= slack * np.vecdot(rows, rows)
        rest[source == number] = off * is_beyond_slack[:, None]
    return source, rest


def _share_of_chance(
    source: np.ndarray, lengths: np.ndarray, is_odd: np.ndarray, tail: np.ndarray, n_rows: int
) -> np.ndarray:
    """For each odd row, the share of those like it that independent peaks would make by meeting.

    `lengths` has each row's own, then that without one source, then without two. The rows that are
    not odd tell how often its source gets that far, and how often the others reach those rests.
    """
    shares = np.zeros(len(source))
    for each in np.unique(source[is_odd]):
        is_own = source == each
        own, others = lengths[~is_odd & is_own, 0], np.r_[lengths[~is_odd & ~is_own, 0], tail]
        whole, first, second = lengths[is_odd & is_own].T
        peak = np.sqrt(np.abs(whole**2 - first**2))
        # The highest peak of a source has none above it, though one more would be no surprise.
        meetings = (1 + _count_from(own, peak)) * _count_from(others, first) / n_rows
        third = np.where(second < ORDINARY, 1, _count_from(others, second) / n_rows)
        observed = np.minimum(_count_from(peak, peak), _count_from(first, first))
        shares[is_odd & is_own] = meetings * third / observed
    return shares


def _count_from(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How many of the values reach each limit."""
    return len(values) - np.searchsorted(np.sort(values), limits)
