"""The few operations that let one kernel run on NumPy, PyTorch and CuPy arrays."""

from math import gcd
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any  # Of any array API library, on any device.
Floats: TypeAlias = NDArray[Any]  # A NumPy array on the host.

ALIGNMENT = 256  # Tiles hold a multiple of this many rows, where they can.
LONG = 8192  # Rows. Longer sums lose digits in float32.
SMALL_PRODUCT = 10**6  # OpenBLAS's limit, in multiplications.


def namespace(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def is_on_device(array: Any) -> bool:
    """Whether this is an array of another array API library than NumPy."""
    return not isinstance(array, (np.ndarray, np.generic)) and hasattr(array, "__dlpack__")


def to_host(array: Array) -> Floats:
    if not is_on_device(array):
        return np.asarray(array)
    import array_api_compat as compat

    if compat.is_torch_array(array) or compat.is_cupy_array(array):
        array = compat.to_device(array, "cpu")
    return np.from_dlpack(array)


def beside(values: Any, array: Array, dtype: Any = None) -> Array:
    """Put host values where `array` lives, by default in its dtype."""
    dtype = array.dtype if dtype is None else dtype
    if isinstance(array, np.ndarray):
        return np.asarray(values, dtype=dtype, order="C")
    return namespace(array).asarray(np.array(values, order="C"), dtype=dtype, device=array.device)


class Constant:
    """Host values that every tile needs, converted once for each dtype and device."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self._copies: dict[Any, Array] = {}

    def like(self, tile: Array, repeats: int = 1) -> Array:
        key = tile.dtype, tile.device, repeats
        if key not in self._copies:
            values = self.values if repeats == 1 else np.tile(self.values, repeats)
            self._copies[key] = beside(values, tile)
        return self._copies[key]


def folded(tile: Array) -> tuple[Array, int]:
    """A view with several rows in each, and how many: NumPy broadcasts slowly along short rows."""
    if isinstance(tile, np.ndarray) and tile.flags.c_contiguous and len(tile) > 512:
        repeats = gcd(len(tile), ALIGNMENT) if tile.shape[1] < 512 else 1
        return tile.reshape(-1, repeats * tile.shape[1]), repeats
    return tile, 1


def add_to_rows(tile: Array, vector: Constant) -> None:
    wide, repeats = folded(tile)
    wide += vector.like(tile, repeats)


def _block_rows(tile: Array, width: int) -> int:
    """How many rows to multiply at a time, or 0 for all.

    BLAS does a small product without first packing its operands, which is up to twice as fast.
    Short sums also keep float32 accurate.
    """
    if isinstance(tile, np.ndarray) and (tile.size * width > SMALL_PRODUCT or len(tile) > LONG):
        rows = gcd(len(tile), ALIGNMENT)
        while rows * tile.shape[1] * width > SMALL_PRODUCT:
            rows //= 2
        if rows >= 64 and tile.flags.c_contiguous:
            return rows
    return 0


def times(tile: Array, matrix: Array) -> Array:
    """tile @ matrix"""
    if rows := _block_rows(tile, matrix.shape[1]):
        return (tile.reshape(-1, rows, tile.shape[1]) @ matrix).reshape(len(tile), -1)
    return tile @ matrix


def cross(first: Array, second: Array) -> Array:
    """first.T @ second"""
    if rows := _block_rows(first, second.shape[1]):
        first, second = (tile.reshape(-1, rows, tile.shape[1]) for tile in (first, second))
        return (first.mT @ second).sum(axis=0)
    return first.T @ second


def weigh(tile: Array, weights: Array | None) -> Array:
    return tile if weights is None else tile * weights[:, None]


def total(tile: Array, weights: Array | None) -> Array:
    """The weighted sum of a tile's rows, as a product, which is faster than `sum`."""
    if weights is None:
        weights = namespace(tile).ones(tile.shape[0], dtype=tile.dtype, device=tile.device)
    if tile.ndim == 2 and tile.shape[0] > LONG and (rows := _block_rows(tile, 1)):
        blocks = weights.reshape(-1, 1, rows) @ tile.reshape(-1, rows, tile.shape[1])
        return blocks.sum(axis=(0, 1), dtype=float)
    return weights @ tile


def look_up(table: Array, index: Array) -> Array:
    """table[index], for indices that are known to be in range."""
    if isinstance(table, np.ndarray):
        return table.take(index, mode="wrap")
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
        ends = xp.take(xp.cumulative_sum(xp.take(weights, order), include_initial=True), ends)
    return ends[1:] - ends[:-1]
