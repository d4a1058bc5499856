"""Means and second moments of the caller's rows, free of overflow and cancellation."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, Constant, Floats, cross, namespace, total, weigh
from .samples import Rows, Sums, Tile, centred

PROBE_ROWS = 127
SMALLEST, LARGEST = 1e-290, 1e290  # Of a column's spread, so that its inverse is usable too.


class Probe(NamedTuple):
    """A first look at a few rows, which no glitch can spoil."""

    centre: Floats
    inverse_spread: Floats  # Zero for a column that is nearly always at its centre.
    resolution: Floats  # The relative precision at which the values have been stored.


class Spread(NamedTuple):
    mean: Floats
    deviation: Floats  # Zero for a constant column.
    correlation: Floats | None
    rounding: Floats  # A bound on each column's storage noise, relative to its deviation.


def probe_rows(rows: Rows) -> Probe:
    return rows.on_sample(PROBE_ROWS, _probe)


def _probe(rows: Rows) -> Probe:
    stored = rows.gather()[0]
    values = np.array(stored.T, dtype=float, order="C")
    precision = float(np.finfo(stored.dtype if stored.dtype.kind == "f" else float).eps)
    with np.errstate(all="ignore"):
        # Recordings are often saved in float32 and loaded as float64. Whole numbers are exact.
        has_fractions = (values != np.rint(values)).any(axis=1)
        was_single = has_fractions & (values.astype(np.float32) == values).all(axis=1)
        resolution = np.maximum(precision, was_single * 2.0**-23)
        values.sort()
        centre = values[:, rows.n_rows // 2].copy()
        values -= centre[:, None]
        np.abs(values, out=values).sort()
        spread = values[:, (rows.n_rows - 1) * 9 // 10]
        return Probe(centre, np.where(spread > SMALLEST, 1 / spread, 0), resolution)


def measure_spread(rows: Rows, probe: Probe, correlate: bool = True) -> Spread:
    with np.errstate(all="ignore"):
        unit: Floats | float = 1.0
        first, second = raw_moments(rows, probe.centre, None, correlate)
        squares = second.diagonal() if correlate else second
        if not (squares.min() > 1e-200 and squares.max() < 1e200):
            size = _mean_size(rows, probe.centre)
            if not (squares[size > 0] > 1e-200).all() or not squares.max() < 1e200:
                unit = np.where(size > 0, size, 1)
                first, second = raw_moments(rows, probe.centre, unit, correlate)
                squares = second.diagonal() if correlate else second
        deviation = np.sqrt(np.maximum(squares - first * first, 0))
        spread = spread_from(probe.centre + first * unit, deviation * unit, probe.resolution)
    if not correlate:
        return spread
    inverse = (spread.deviation > 0) / (deviation + SMALLEST)
    correlation = (second - first[:, None] * first) * inverse * inverse[:, None]
    return spread._replace(correlation=correlation)


def spread_from(mean: Floats, deviation: Floats, resolution: Floats) -> Spread:
    """Count a column as constant if it varies by no more than its rounding."""
    noise = resolution / 2 * np.abs(mean)
    varies = deviation > noise
    if not varies.any():
        raise ValueError(
            "X has no variance: every column is constant, so there is nothing to separate. "
            "Check that the rows differ, and that sample_weight keeps more than one of them."
        )
    return Spread(mean, deviation * varies, None, noise * varies / (deviation + SMALLEST))


def raw_moments(rows: Rows, centre: Floats, unit: Floats | float | None, correlate: bool) -> Sums:
    """The first and second moments of (x - centre) / unit; unless `correlate`, only the squares."""
    origin, units = Constant(centre), None if unit is None else Constant(np.asarray(unit))

    def kernel(tile: Tile) -> Sums:
        x = centred(tile.values, origin)
        if units is not None:
            x /= units.like(x)
        weighted = weigh(x, tile.weights)
        return total(weighted, None), cross(weighted, x) if correlate else total(weighted * x, None)

    return tuple(part / rows.total_weight for part in rows.sum(kernel))


def _mean_size(rows: Rows, centre: Floats) -> Floats:
    """The mean of |x - centre| for each column. It refuses what cannot be represented."""
    constant = Constant(centre)

    def kernel(tile: Tile) -> Sums:
        check_finite(tile.values)
        size = namespace(tile.values).abs(centred(tile.values, constant))
        return (total(size / float(rows.n_rows), tile.weights),)

    (size,) = rows.sum(kernel)
    extreme = ~(size < LARGEST) | (size > 0) & (size < SMALLEST)
    if extreme.any():
        raise ValueError(
            f"The spread of columns {np.flatnonzero(extreme)[:10].tolist()} of X is too large or "
            f"too small to invert (outside {SMALLEST:g} to {LARGEST:g}). Rescale them."
        )
    return size


def check_finite(values: Array) -> None:
    xp = namespace(values)
    if not xp.all(xp.isfinite(values)):
        found = "NaN" if xp.any(xp.isnan(values)) else "infinity"
        raise ValueError(
            f"Input X contains {found}. Drop those rows, or fill them in, for example with "
            "sklearn.impute.SimpleImputer."
        )
