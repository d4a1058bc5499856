"""Looking up and counting a tile of indices."""

import numpy as np

from ..data.arrays import Array, namespace
from ..data.buffers import spare


def look_up(table: Array, index: Array) -> Array:
    """table[index], for indices that are known to be in range."""
    if isinstance(table, np.ndarray):
        # The default mode would check every index, and buffer the result.
        return table.take(index, mode="clip", out=spare(index.shape, table.dtype))
    xp = namespace(table)
    return xp.reshape(xp.take(table, xp.reshape(index, (-1,))), index.shape)


def count(index: Array, weights: Array | None, length: int) -> Array:
    """The total weight of the tile's entries that hold each of the integers below `length`."""
    xp = namespace(index)
    if weights is not None:
        weights = xp.reshape(xp.broadcast_to(weights[:, None], index.shape), (-1,))
    index = xp.reshape(index, (-1,))
    if hasattr(xp, "bincount"):
        return xp.bincount(index, weights, minlength=length)
    # The array API standard has no bincount.
    order = xp.argsort(index)
    ends = xp.searchsorted(xp.take(index, order), xp.arange(length + 1, device=index.device))
    if weights is not None:
        ordered = xp.astype(xp.take(weights, order), xp.float64)
        ends = xp.take(xp.cumulative_sum(ordered, include_initial=True), ends)
    return ends[1:] - ends[:-1]
