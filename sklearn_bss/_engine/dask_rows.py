"""The rows of a Dask array. Each block is walked where it lives, and only sums come back."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from .arrays import Array, Floats
from .heap import heap_room
from .samples import Rows, Sums, Tile, add, map_rows, spread_out

T = TypeVar("T")
FAN_IN = 16


class DaskRows(Rows):
    """`weights` is a Dask array with the chunks of X's rows, and X has whole rows in a block."""

    is_local = False

    def __init__(self, X: Array, weights: Array | None) -> None:
        super().__init__(X)
        sizes = np.array(X.chunks[0])
        blocks = X.to_delayed()[:, 0]
        block_weights = [None] * len(blocks) if weights is None else weights.to_delayed()
        offsets = np.cumsum(sizes) - sizes
        if weights is not None:
            summaries = np.array(dask.compute(*map(dask.delayed(_summary), block_weights)))
            sizes, totals, largest, squares = summaries.T
            self.n_rows = int(sizes.sum())
            squares = squares @ (largest / largest.max()) ** 2
            self.scale_weights(self.n_rows, totals.sum(), squares, largest.max())
        self.sizes = sizes[sizes > 0].astype(int)
        self.blocks = [part for *part, size in zip(blocks, block_weights, offsets, sizes) if size]

    def _on_blocks(self, task: Callable[..., Any], arguments: list[Any]) -> list[Any]:
        run = dask.delayed(partial(_on_block, task, self.weight_unit, self.edit), pure=False)
        return [run(*block, argument) for block, argument in zip(self.blocks, arguments)]

    def sum(self, function: Callable[[Tile], Sums]) -> Sums:
        parts = self._on_blocks(partial(_sum, function), [None] * len(self.blocks))
        while len(parts) > 1:
            groups = [parts[first : first + FAN_IN] for first in range(0, len(parts), FAN_IN)]
            parts = [dask.delayed(reduce)(add, group) for group in groups]
        return parts[0].compute()

    def gather(self) -> tuple[Floats, Floats]:
        return self.on_sample(self.n_rows, Rows.gather)

    def on_sample(self, n_rows: int, function: Callable[[Rows], T]) -> T:
        chosen = spread_out(self.n_rows, min(n_rows, self.n_rows))
        starts = np.cumsum(self.sizes) - self.sizes
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:]))
        parts = self._on_blocks(_pick, [share - start for share, start in zip(shares, starts)])
        parts = [part for part, share in zip(parts, shares) if len(share)]
        count = self.effective_count * len(chosen) / self.n_rows
        return dask.delayed(partial(_on_sample, function, count), pure=False)(parts).compute()


def _summary(weights: Floats) -> tuple[Any, ...]:
    largest = weights.max(initial=0)
    return (
        np.count_nonzero(weights),
        weights.sum(),
        largest,
        np.sum((weights / (largest or 1)) ** 2),
    )


def _on_block(
    task: Callable[..., T], weight_unit: float, edit: Any, X: Floats, weights: Floats | None,
    offset: int, argument: Any,
) -> T:  # fmt: skip
    rows = Rows(X, weights, int(offset))
    rows.weights, rows.weight_unit, rows.edit = weights, weight_unit, edit
    # The client's error state does not travel; it checks the sums for overflow itself.
    with heap_room(), np.errstate(all="ignore"):
        return task(rows, argument)


def _sum(function: Callable[[Tile], Sums], rows: Rows, _: None) -> Sums:
    return rows.sum(function)


def _pick(rows: Rows, chosen: Floats) -> tuple[Floats, Floats]:
    return rows.chosen(chosen).gather()


def _on_sample(function: Callable[[Rows], T], count: float, parts: list[Any]) -> T:
    values, weights = (np.concatenate(arrays) for arrays in zip(*parts))
    rows = Rows(values, weights)
    rows.effective_count = count
    with heap_room():
        return function(rows)


def map_blocks(X: Array, function: Callable[[Array], Array], width: int, precision: str) -> Array:
    """A lazy `map_rows`."""
    return da.map_blocks(
        partial(map_rows, function=function, width=width, precision=precision),
        X,
        chunks=(X.chunks[0], (width,)),
        meta=np.empty((0, 0), precision),
    )
