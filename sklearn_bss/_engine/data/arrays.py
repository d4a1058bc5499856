"""Arrays of NumPy, PyTorch, CuPy and the like, and moves between the host and a device."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # Of any array API library, on any device. `np.ndarray` is on the host.


def namespace(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def is_on_device(array: Any) -> bool:
    """Whether this is an array of another array API library than NumPy."""
    return not isinstance(array, (np.ndarray, np.generic)) and hasattr(array, "__dlpack__")


def to_host(array: Array) -> np.ndarray:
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
    """Host values that every tile needs, converted once. All tiles are on one device."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self._copies: dict[Any, Array] = {}

    def like(self, tile: Array, repeats: int = 1) -> Array:
        key = type(tile), tile.dtype, repeats
        if key not in self._copies:
            values = self.values if repeats == 1 else np.tile(self.values, repeats)
            self._copies[key] = beside(values, tile)
        return self._copies[key]
