"""Reused memory for tile-sized temporaries, whose page faults would cost more than the sums."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from .arrays import Array, namespace

SMALLEST = 2**14  # Entries. The allocator recycles smaller blocks by itself.
CACHE_LINE = 64


@dataclass
class _Buffer:
    memory: memoryview
    user: Callable[[], Any] = lambda: None  # A weak reference to the array that was handed out.


class _Pool(threading.local):
    buffers: list[_Buffer] | None = None


_pool = _Pool()


def start_reusing() -> None:
    """Give this thread buffers of its own, for as long as it lives."""
    _pool.buffers = []


@contextmanager
def reused_buffers() -> Iterator[None]:
    outer = _pool.buffers
    start_reusing()
    try:
        yield
    finally:
        _pool.buffers = outer


def spare(shape: tuple[int, ...], dtype: Any) -> np.ndarray | None:
    """An `out` for NumPy. Its memory is handed out again only once it and its views are gone."""
    size = prod(shape)
    if size < SMALLEST or _pool.buffers is None:
        return None
    n_bytes = size * np.dtype(dtype).itemsize
    free = [buffer for buffer in _pool.buffers if buffer.user() is None]
    buffer = next((each for each in free if len(each.memory) >= n_bytes), None)
    if buffer is None:
        buffer = _Buffer(_aligned(n_bytes))
        outgrown = free[0] if free else None
        _pool.buffers = [each for each in _pool.buffers if each is not outgrown] + [buffer]
    array = np.frombuffer(buffer.memory, dtype, size)
    buffer.user = weakref.ref(array)
    return array.reshape(shape)


def _aligned(n_bytes: int) -> memoryview:
    memory = np.empty(n_bytes + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:n_bytes].data


def elementwise(name: str, tile: Array, *others: Any) -> Array:
    """The array API function of this name, whose result has the shape and dtype of `tile`."""
    if isinstance(tile, np.ndarray):
        return getattr(np, name)(tile, *others, out=spare(tile.shape, tile.dtype))
    return getattr(namespace(tile), name)(tile, *others)


def converted(tile: Array, dtype: str) -> Array:
    """The tile in the dtype of this name. It is the tile itself if it has that dtype."""
    if not isinstance(tile, np.ndarray):
        xp = namespace(tile)
        return xp.astype(tile, getattr(xp, dtype), copy=False)
    if tile.dtype == dtype or (result := spare(tile.shape, dtype)) is None:
        return tile.astype(dtype, copy=False)
    np.copyto(result, tile, casting="unsafe")
    return result


def indicator(comparison: str, tile: Array, other: Any) -> Array:
    """One where the array API comparison of this name holds, and zero elsewhere."""
    result = elementwise(comparison, tile, other)
    return namespace(tile).astype(result, tile.dtype, copy=False)
