"""The few operations that let one kernel run on NumPy, PyTorch and CuPy arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any  # Of any array API library, on any device.
Floats: TypeAlias = NDArray[Any]  # A NumPy array on the host.


def namespace(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def is_on_device(array: Any) -> bool:
    """Whether this is an array of another array API library than NumPy."""
    return not isinstance(array, np.ndarray) and hasattr(array, "__dlpack__")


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
        return np.asarray(values, dtype=dtype)
    return namespace(array).asarray(np.array(values), dtype=dtype, device=array.device)


class Constant:
    """Host values that every tile needs, converted once for each dtype and device."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self._copies: dict[Any, Array] = {}

    def like(self, tile: Array) -> Array:
        key = tile.dtype, tile.device
        if key not in self._copies:
            self._copies[key] = beside(self.values, tile)
        return self._copies[key]


def weigh(tile: Array, weights: Array | None) -> Array:
    """Multiply each sample, a column of the tile, by its weight."""
    return tile if weights is None else tile * weights


def total(tile: Array, weights: Array | None) -> Array:
    """The weighted sum over a tile's columns, as a product, which is faster than `sum`."""
    if weights is None:
        weights = namespace(tile).ones(tile.shape[-1], dtype=tile.dtype, device=tile.device)
    return tile @ weights


def count(index: Array, weights: Array | None, length: int) -> Array:
    """The total weight of the tile's entries that hold each of the integers below `length`."""
    xp = namespace(index)
    if weights is not None:
        weights = xp.reshape(xp.broadcast_to(weights, index.shape), (-1,))
    index = xp.reshape(index, (-1,))
    if hasattr(xp, "bincount"):
        return xp.bincount(index, weights, minlength=length)
    # The array API standard has no bincount.
    order = xp.argsort(index)
    ends = xp.searchsorted(xp.take(index, order), xp.arange(length + 1, device=index.device))
    if weights is not None:
        ends = xp.take(xp.cumulative_sum(xp.take(weights, order), include_initial=True), ends)
    return ends[1:] - ends[:-1]
