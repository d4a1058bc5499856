"""Reused memory for tile-sized temporaries, whose page faults would cost more than the sums."""

import threading
import weakref
from bisect import insort
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from .arrays import Array, namespace

SMALLEST = 2**15  # Entries. The allocator recycles smaller blocks by itself.
CACHE_LINE = 64


@dataclass(eq=False)
class _Buffer:
    memory: memoryview
    user: Callable[[], Any] = lambda: None  # A weak reference to the array that was handed out.


# Each thread's buffers. Helpers run in copies of the caller's context, and so share the dictionary.
_pools: ContextVar[dict[int, list[_Buffer]] | None] = ContextVar("pools", default=None)


@contextmanager
def reused_buffers() -> Iterator[None]:
    token = _pools.set({})
    try:
        yield
    finally:
        _pools.reset(token)


def forget_buffers() -> None:
    """Between stages, whose temporaries have other sizes."""
    (_pools.get() or {}).clear()


def spare(shape: tuple[int, ...], dtype: Any) -> np.ndarray | None:
    """An `out` for NumPy. Its memory is handed out again only once it and its views are gone."""
    size = prod(shape)
    if size < SMALLEST or (pools := _pools.get()) is None:
        return None
    n_bytes, pool = size * np.dtype(dtype).itemsize, pools.setdefault(threading.get_ident(), [])
    free = [buffer for buffer in pool if buffer.user() is None]  # The smallest comes first.
    buffer = next((each for each in free if len(each.memory) >= n_bytes), None)
    if buffer is None:
        if free:
            pool.remove(free[-1])
        insort(pool, buffer := _Buffer(_aligned(n_bytes)), key=lambda each: len(each.memory))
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
