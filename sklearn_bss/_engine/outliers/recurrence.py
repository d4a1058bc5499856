"""The directions in which far events come from a source: it is known, or they recur."""

from typing import NamedTuple

import numpy as np

from ..data.rows import LocalRows, Rows
from ..linalg import unit_rows
from .bulk import FAR, UNUSUAL
from .events import Events, runs_of
from .outputs import Outputs

# What is left of a row without its source's part is ordinary within this many radii. It lies
# between UNUSUAL, which other sources pass now and then, and FAR, which a glitch may barely reach.
ORDINARY = 2.0
LEAST_EVENTS = 3  # Two can agree by chance.
COMPARED_EVENTS, ROWS_PER_EVENT = 128, 8  # These bound the comparison of all pairs.
# No two blinks have quite the same pattern. This share of the power may lie off the source's,
# as far as two random directions agree so well only this rarely.
MOST_SLACK, CHANCE = 0.2, 1e-3


class Direction(NamedTuple):
    basis: np.ndarray  # Orthonormal columns, in the outputs' coordinates.
    slack: float  # The share of a row's power that may lie off it.


def lies_along(y: np.ndarray, power_along: np.ndarray) -> np.ndarray:
    """Whether each row is ordinary, once this much of its power is taken off."""
    return (1 - 1e-12) * np.vecdot(y, y) - power_along < ORDINARY**2  # To within rounding.


def accidental_share(n_outputs: int) -> float:
    """The most of many glitches that lie along one direction. Each dimension at least halves it."""
    return 0.5 ** (n_outputs - 1)


def source_directions(rows: Rows, events: Events, outputs: Outputs) -> list[Direction]:
    """One for each source of far events."""
    values, event_of_row = _samples_of_highest(rows, events)
    y = outputs.of_rows(values)
    is_usable = np.isfinite(np.vecdot(y, y))
    values, y, event_of_row = values[is_usable], y[is_usable], event_of_row[is_usable]
    if not len(y):
        return []
    firsts = np.flatnonzero(np.diff(event_of_row, prepend=-1))
    groups = np.split(np.arange(len(y)), firsts[1:])
    peaks = np.array([group[np.vecdot(y[group], y[group]).argmax()] for group in groups])
    bases = [_basis(y[group], max_rank=max(len(outputs.W) // 2, 1)) for group in groups]
    # explains[a, b]: whether event b lies along event a.
    parts = np.split(np.hstack(bases).T @ y.T, np.cumsum([basis.shape[1] for basis in bases])[:-1])
    along = lies_along(y, np.array([np.square(part).sum(axis=0) for part in parts]))
    explains = np.logical_and.reduceat(along, firsts, axis=1)

    is_open = np.vecdot(y[peaks], y[peaks]) > FAR**2
    chosen = _along_outputs(y[peaks], is_open * (explains.sum(axis=1) - 1), outputs)
    is_open &= ~explains[chosen].any(axis=0)
    directions = [Direction(bases[event], 0.0) for event in chosen]

    can_recur = ~_are_faults(values[peaks], y[peaks], outputs)
    k = len(outputs.W)
    slack = min(MOST_SLACK, CHANCE ** (2 / max(k - 1, 1)))
    resembles = explains | _are_alike(values[peaks], y[peaks], outputs, slack)
    # There are no more sources than outputs, so one of them makes about an even share of the
    # events at least.
    least_share = max(1 / (k + 1), accidental_share(k))
    while True:
        partners = (resembles & is_open & can_recur).sum(axis=1) * can_recur
        best = partners.argmax()
        if partners[best] < max(LEAST_EVENTS, least_share * is_open.sum()):
            return directions
        is_exact = (resembles[best] == explains[best]).all()
        directions.append(Direction(bases[best], 0.0 if is_exact else slack))
        is_open &= ~resembles[best]


def _are_alike(values: np.ndarray, y: np.ndarray, outputs: Outputs, slack: float) -> np.ndarray:
    """In the columns too, since whitening alone draws all glitches towards the weakest axis."""
    standardised = (values - outputs.whitening.mean) / outputs.whitening.units
    squared_cosines = [(each @ each.T) ** 2 for each in (unit_rows(y), unit_rows(standardised))]
    return np.minimum(*squared_cosines) > 1 - slack


def _samples_of_highest(rows: Rows, events: Events) -> tuple[np.ndarray, np.ndarray]:
    """The peak and some more rows of each of the highest events, and the event of each row."""
    highest = np.argsort(-events.heights, kind="stable")[:COMPARED_EVENTS]
    first, stop = events.spans[highest].T
    spread = np.linspace(first, stop, ROWS_PER_EVENT, endpoint=False).astype(int)
    wanted = np.union1d(spread, events.peaks[highest])
    chosen = rows.within(runs_of(wanted))
    values, numbers = chosen.on_sample(chosen.n_rows, _values_and_numbers)
    return values, np.searchsorted(events.spans[:, 0], numbers, side="right") - 1


def _values_and_numbers(rows: LocalRows) -> tuple[np.ndarray, np.ndarray]:
    return rows.gather()[0], rows.read_numbers()


def _basis(y: np.ndarray, max_rank: int) -> np.ndarray:
    """The directions in which an event is unusual. One that filled most would explain anything."""
    axes = np.linalg.svd(y, full_matrices=False)[2][:max_rank].T
    return axes[:, np.abs(y @ axes).max(axis=0) > UNUSUAL]


def _along_outputs(peaks: np.ndarray, partners: np.ndarray, outputs: Outputs) -> list[int]:
    """Repeated events that are along an output, to within its leak, show its direction better.

    The one with most partners is taken for each, and so is the highest, which is the most precise.
    """
    power, own = np.vecdot(peaks, peaks), peaks[:, : len(outputs.W)].T ** 2
    is_along = lies_along(peaks, own + outputs.leak * power) & (partners > 0)
    best = [
        (merit * each).argmax() for each in is_along if each.any() for merit in (partners, power)
    ]
    return np.unique(best).tolist()


def _are_faults(values: np.ndarray, y: np.ndarray, outputs: Outputs) -> np.ndarray:
    """Events that recur without being a source: pops of one sensor, and rows of a fill value."""
    whitening = outputs.whitening
    standardised = np.abs(values - whitening.mean) / np.where(
        whitening.deviation > 0, whitening.deviation, np.inf
    )
    columns, pops = standardised.argmax(axis=1), np.zeros(values.shape)
    pops[np.arange(len(pops)), columns] = whitening.deviation[columns]
    directions = outputs.of_changes(pops)
    is_pop = lies_along(y, np.vecdot(y, directions) ** 2 / np.vecdot(directions, directions))
    is_copy = np.ones(len(values), dtype=bool)
    is_copy[np.unique(values, axis=0, return_index=True)[1]] = False
    return is_pop | is_copy
