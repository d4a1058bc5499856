"""The only code that walks the rows: it maps a function over tiles and sums the results."""

from collections.abc import Callable
from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from .arrays import (
    ALIGNMENT,
    Array,
    Constant,
    Floats,
    beside,
    cross,
    folded,
    namespace,
    times,
    to_host,
    total,
    weigh,
)
from .linalg import square_roots
from .threads import fold, tile_threads

T = TypeVar("T")
Sums: TypeAlias = tuple[Any, ...]  # Arrays, which add, or lists, which join.
Kernel: TypeAlias = Callable[[Array, Array | None], Sums]

# Tiles near a MiB in float32 stay in cache, and are large enough that threads seldom meet at the
# interpreter's lock. Smaller data get smaller tiles, to keep temporaries in proportion.
SMALL_TILE, LARGE_TILE, TILE_SHARE = 2**17, 2**18, 24
WIDE_TILE, WIDE_TILE_ROWS = 2**19, 1024  # Matrix products need rows, even if those are long.
DEVICE_TILE = 2**25  # An accelerator wants few, large calls.
SMALL = 2**16  # Entries. No more than this are one tile, in float64, and are never sampled.
GOLDEN_RATIO = 0.6180339887498949


class Tile(NamedTuple):
    values: Array  # (rows, columns), in the caller's dtype. Never written to.
    weights: Array | None
    numbers: range | Floats  # The rows' positions in the caller's array.


def add(first: Sums, second: Sums) -> Sums:
    return tuple([a + b for a, b in zip(first, second)])


def _in_float64(sums: Sums) -> Sums:
    return tuple([s if type(s) is list else to_host(s).astype(float, copy=False) for s in sums])


def tile_spans(n_rows: int, width: int, on_host: bool = True) -> list[slice]:
    entries = min(max(n_rows * width // TILE_SHARE, SMALL_TILE), LARGE_TILE)
    entries = max(entries, min(WIDE_TILE_ROWS * width, WIDE_TILE)) if on_host else DEVICE_TILE
    n_tiles = -(-n_rows * width // entries)
    if n_rows * width <= SMALL or (not on_host and n_tiles == 1):
        return [slice(0, n_rows)]
    if n_tiles > 1:
        n_tiles = min(n_tiles + n_tiles % 2, n_rows)  # An even number shares out evenly.
    step = ALIGNMENT if n_rows >= ALIGNMENT * n_tiles else 1
    ends = [i * (n_rows // step) // n_tiles * step for i in range(n_tiles + 1)]
    return [slice(*pair) for pair in pairwise([*ends, n_rows]) if pair[0] < pair[1]]


def spread_out(n_rows: int, n_chosen: int) -> Floats:
    """One row from each of `n_chosen` equal stretches, out of step with any periodic signal."""
    steps = np.arange(n_chosen)
    return ((steps + steps * GOLDEN_RATIO % 1) * (n_rows / n_chosen)).astype(np.intp)


def centred(values: Array, mean: Constant) -> Array:
    """A new float64 tile with the mean taken off."""
    if isinstance(values, np.ndarray):
        wide, repeats = folded(values)
        return np.subtract(wide, mean.like(mean.values, repeats), dtype=float).reshape(values.shape)
    xp = namespace(values)
    values = xp.astype(values, xp.float64)
    values -= mean.like(values)
    return values


class Rows:
    """The caller's rows and weights: in memory, in a memory map or on a device.

    Rows of weight zero are never read. The other weights are scaled to a mean of one.
    """

    is_local = True
    edit: Callable[[Array], Array] | None = None

    def __init__(self, X: Array, weights: Floats | None = None, offset: int = 0) -> None:
        self.X, self.weights, self.offset = X, weights, offset
        self.index: Floats | None = None
        self.n_rows, self.n_columns = X.shape
        self.total_weight = self.effective_count = float(self.n_rows)
        self.weight_unit = 1.0
        if weights is not None:
            if not weights.all():
                self.index = np.flatnonzero(weights)
                self.n_rows = len(self.index)
            if self.n_rows:
                largest = weights.max()
                squares = np.square(weights / largest).sum()
                self.scale_weights(self.n_rows, weights.sum(), squares, largest)
                if largest == weights.min(where=weights > 0, initial=np.inf):
                    self.weights = None

    def scale_weights(
        self, n_rows: int, total: float, relative_squares: float, largest: float
    ) -> None:
        self.weight_unit = total / n_rows
        self.total_weight = float(n_rows)
        # Weights may count repeats or sum to one; either way this is the sample size.
        self.effective_count = float(max(total, (total / largest) ** 2 / relative_squares))

    def edited(self, edit: Callable[[Array], Array]) -> Self:
        """The same rows, with each tile passed through `edit`."""
        rows = copy(self)
        rows.edit = edit
        return rows

    def spans(self) -> list[slice]:
        return tile_spans(self.n_rows, self.n_columns, isinstance(self.X, np.ndarray))

    def load(self, span: slice) -> Tile:
        X, xp = self.X, namespace(self.X)
        chosen: Any
        if self.index is None:
            chosen, values = span, X[span, :]
            numbers: Any = range(self.offset + span.start, self.offset + span.stop)
        else:
            chosen = self.index[span]
            # np.take would first copy the whole of a strided array.
            values = X[chosen] if xp is np else xp.take(X, beside(chosen, X, xp.int64), axis=0)
            numbers = chosen + self.offset
        weights = None
        if self.weights is not None:
            weights = beside(self.weights[chosen] / self.weight_unit, X, xp.float64)
        return Tile(values if self.edit is None else self.edit(values), weights, numbers)

    def sum(self, function: Callable[[Tile], Sums]) -> Sums:
        return fold(lambda span: _in_float64(function(self.load(span))), self.spans(), add)

    def gather(self) -> tuple[Floats, Floats]:
        """All the rows and their weights, on the host."""
        values, weights, _ = self.load(slice(0, self.n_rows))
        return to_host(values), np.ones(self.n_rows) if weights is None else to_host(weights)

    def chosen(self, positions: Floats) -> "Rows":
        """Some of the rows, without copying them."""
        rows = copy(self)
        rows.index = positions if self.index is None else self.index[positions]
        rows.n_rows = len(positions)
        rows.effective_count = self.effective_count * rows.n_rows / self.n_rows
        rows.total_weight = float(rows.n_rows)
        if self.weights is not None:
            rows.total_weight = self.weights[rows.index].sum() / self.weight_unit
        return rows

    def on_sample(self, n_rows: int, function: Callable[["Rows"], T]) -> T:
        """Call `function` on evenly spread rows, where those rows live."""
        if n_rows >= self.n_rows:
            return function(self)
        return function(self.chosen(spread_out(self.n_rows, n_rows)))


class Whitened:
    """Whitened rows, served in tiles.

    With `keep`, they are computed once. Otherwise each pass reads the caller's rows again, and
    folds the whitening into the product that it needs anyway.
    """

    def __init__(
        self, rows: Rows, mean: Floats, whitening: Floats, precision: str, keep: bool
    ) -> None:
        self.rows, self.mean, self.whitening = rows, Constant(mean), whitening
        self.precision, self.count = precision, rows.effective_count
        self.tiles: list[tuple[Array, Array | None]] = []
        if keep and rows.is_local:
            project, X = _projector(self.mean, whitening), rows.X
            xp = namespace(X)
            # One block takes huge pages, and so far fewer page faults than many tiles would.
            kept = xp.empty(
                (rows.n_rows, len(whitening)), dtype=getattr(xp, precision), device=X.device
            )

            def fill(span: slice) -> list[Any]:
                tile = rows.load(span)
                values = project(tile.values)
                kept[span, :] = values if xp is np else _cast(values, precision)
                return [(kept[span, :], _cast(tile.weights, precision))]

            self.tiles = fold(fill, rows.spans(), list.__add__)

    def average(self, unmixing: Floats, kernel: Kernel) -> Sums:
        """The weighted mean of what `kernel` sums over tiles of the outputs of `unmixing`."""
        if self.tiles:
            matrix = beside(unmixing.T, self.tiles[0][0])
            sums = fold(lambda t: _in_float64(kernel(times(t[0], matrix), t[1])), self.tiles, add)
        else:
            project, precision = _projector(self.mean, unmixing @ self.whitening), self.precision
            sums = self.rows.sum(
                lambda t: kernel(_cast(project(t.values), precision), _cast(t.weights, precision))
            )
        return tuple([part / self.rows.total_weight for part in sums])

    def covariance(self) -> tuple[Floats, Floats]:
        """The mean and the covariance, which should be zero and the identity."""
        identity = np.eye(len(self.whitening))
        mean, second = self.average(identity, lambda y, w: (total(y, w), cross(weigh(y, w), y)))
        return mean, second - mean[:, None] * mean

    def rewhiten(self) -> Floats | None:
        """Make a sample of white rows exactly white itself; return the root of its covariance.

        None if the sample misses some direction, as it may a rare event's.
        """
        mean, covariance = self.covariance()
        if np.linalg.eigvalsh(covariance)[0] < 0.1:
            return None
        root, inverse_root = square_roots(covariance)
        for tile, _ in self.tiles:
            tile[...] = times(tile - beside(mean, tile), beside(inverse_root, tile))
        if not self.tiles:
            self.mean = Constant(self.mean.values + np.linalg.lstsq(self.whitening, mean)[0])
        self.whitening = inverse_root @ self.whitening
        return root


def _projector(mean: Constant, matrix: Floats) -> Callable[[Array], Array]:
    projection = Constant(matrix.T)

    def project(values: Array) -> Array:
        # In float64 whatever the precision: rounding errors here grow by the condition number.
        x = centred(values, mean)
        return times(x, projection.like(x))

    return project


def _cast(array: Array | None, precision: str) -> Array | None:
    if array is None:
        return None
    xp = namespace(array)
    return xp.astype(array, getattr(xp, precision), copy=False)


def map_rows(X: Array, function: Callable[[Array], Array], width: int, precision: str) -> Array:
    """Stack `function`'s results for the tiles of X, in the given precision."""
    xp = namespace(X)
    dtype = getattr(xp, precision)
    spans = tile_spans(X.shape[0], max(X.shape[1], width), xp is np)
    if xp is not np:
        return xp.concat([xp.astype(function(X[span, :]), dtype) for span in spans])
    if X.size * width < 2**16:  # Too little work for BLAS to share out.
        return function(X).astype(dtype, copy=False)
    result = np.empty((X.shape[0], width), dtype)

    def fill(span: slice) -> Sums:
        result[span] = function(X[span])
        return ()

    with tile_threads():
        fold(fill, spans, add)
    return result
