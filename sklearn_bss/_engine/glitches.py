"""Find the few rows that dwarf all others, and cap their weight by pulling them in."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, Constant, Floats, count, namespace, to_host
from .covariance import Probe
from .samples import Rows, Sums, Tile, centred

SPIKY = 12.0  # A glitch that matters gives some output at least this fourth moment.
# Distances are in units of a column's 90th percentile of |x - median|.
FAR, GAP = 10.0, 4.0  # Glitches lie this far out, and this many times further than any other row.
# Or, if they come in all sizes: this far, and this many times beyond a Cauchy tail of the others.
VERY_FAR, CAUCHY_GAP = 100.0, 20.0
FEW_SHARE, MOST = 0.05, 10_000  # More rows than this are the data, not glitches.
STEPS_PER_OCTAVE, STEPS = 4, 256


class Glitches(NamedTuple):
    numbers: list[int]
    directions: Floats  # Each row less the centre, scaled to a distance of one.
    distances: Floats
    probe: Probe
    limit: float  # The distance that parts them from the rest.
    are_extreme: bool = True  # Beyond what any heavy tail explains.

    def pulled_in(self, rows: Rows, whitening: Floats | None) -> Rows:
        """Move each glitch straight towards the centre, to an ordinary row's whitened length.

        Without a whitening they go all the way.
        """
        centre, inverse_spread = Constant(self.probe.centre), Constant(self.probe.inverse_spread)
        metric, limit = None if whitening is None else Constant(whitening.T), self.limit

        def edit(values: Array) -> Array:
            xp, x = namespace(values), centred(values, centre)
            distance = _distance(x, inverse_spread)[:, None]
            is_far = distance >= limit
            if not xp.any(is_far):
                return values
            x /= xp.clip(distance, 1.0, None)
            if metric is None:
                x *= 0.0
            else:
                size = xp.sqrt(xp.mean((x @ metric.like(x)) ** 2, axis=1, keepdims=True))
                x /= xp.clip(size, 0.5, None)
            return xp.where(is_far, x + centre.like(x), xp.astype(values, x.dtype))

        return rows.edited(edit)

    def are_sources(self, unmixing: Floats, is_gaussian: Floats, n_samples: float) -> bool:
        """Whether they lie along components of the other rows, as the spikes of a source do."""
        k, power = len(unmixing), (self.directions @ unmixing.T) ** 2
        along = power.max(axis=1)
        if n_samples > 100 * k:  # Components that are really Gaussian count as one.
            along = np.maximum(along, power @ is_gaussian)
        # Beside a spike lie the error of the unmixing, and the other sources' ordinary values.
        allowed = (
            min(6 * k / n_samples, 0.02) * along + (3 * k + 6) / self.distances / self.distances
        )
        return bool(np.mean(power.sum(axis=1) - along <= allowed) > 0.8)


def _distance(x: Array, inverse_spread: Constant) -> Array:
    xp = namespace(x)
    with np.errstate(over="ignore"):
        return xp.clip(xp.max(xp.abs(x) * inverse_spread.like(x), axis=1), 0.0, 1e300)


def find_glitches(rows: Rows, probe: Probe) -> Glitches | None:
    centre, inverse_spread = Constant(probe.centre), Constant(probe.inverse_spread)

    def tally(tile: Tile) -> Sums:
        xp = namespace(tile.values)
        distance = _distance(centred(tile.values, centre), inverse_spread)
        step = xp.clip(xp.log2(xp.clip(distance, 1.0, None)) * STEPS_PER_OCTAVE, 0.0, STEPS - 1.0)
        return (count(xp.astype(step, xp.int64), None, STEPS),)

    (counts,) = rows.sum(tally)
    distance = 2 ** (np.arange(STEPS) / STEPS_PER_OCTAVE)
    beyond = counts[::-1].cumsum()[::-1]
    # In a Cauchy tail, the heaviest that we expect of a source, this product is constant.
    tail = np.minimum.accumulate(distance * (beyond + 1))
    is_few = (counts > 0) & (beyond <= min(FEW_SHARE * rows.n_rows, MOST))
    is_extreme = is_few & (distance >= VERY_FAR) & (distance * beyond > CAUCHY_GAP * tail)
    previous = np.roll(np.maximum.accumulate(distance * (counts > 0)), 1)
    is_glitch = is_extreme | is_few & (distance >= FAR) & (distance >= GAP * previous)
    if not is_glitch.any():
        return None
    glitches = rows_beyond(rows, probe, float(distance[is_glitch.argmax()]) * (1 - 1e-9))
    return glitches._replace(are_extreme=bool(is_extreme.any()))


def rows_beyond(rows: Rows, probe: Probe, limit: float) -> Glitches:
    centre, inverse_spread = Constant(probe.centre), Constant(probe.inverse_spread)

    def collect(tile: Tile) -> Sums:
        x = centred(tile.values, centre)
        distance = _distance(x, inverse_spread)
        is_far = distance >= limit
        numbers = [int(tile.numbers[row]) for row in np.flatnonzero(to_host(is_far))]
        return numbers, list(to_host(x[is_far])), list(to_host(distance[is_far]))

    numbers, *found = rows.sum(collect)
    values, distances = map(np.array, found)
    return Glitches(numbers, (values.T / distances).T, distances, probe, limit)
