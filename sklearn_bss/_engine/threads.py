"""Run tiles on one thread for each core, with BLAS held to one thread."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Tiles are grouped alike for any number of threads, so that sums round alike.
MAX_GROUPS = 16


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is global to the process: the first holder sets it, and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: set[object] = set()
        self.original: list[tuple[Any, int]] = []

    def acquire(self, holder: object) -> int:
        """Return the number of threads that BLAS was allowed."""
        with self.lock:
            if not self.original:
                self.original = [(lib, lib.num_threads) for lib in _blas().lib_controllers]
            self.holders.add(holder)
            for library, _ in self.original:
                library.set_num_threads(1)
            return min((allowed for _, allowed in self.original), default=1)

    def release(self, holder: object) -> None:
        with self.lock:
            self.holders.discard(holder)
            if not self.holders:
                for library, allowed in self.original:
                    library.set_num_threads(allowed)
                self.original = []

    def after_fork(self) -> None:
        """The holders' threads do not exist in a child process."""
        self.lock, self.holders = threading.Lock(), set()
        self.release(None)
        _pool.set(None)


_limit = _BlasLimit()
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


@contextmanager
def tile_threads() -> Iterator[None]:
    """Lend the BLAS threads to `fold`. No thread outlives the block."""
    holder, pool, outer = object(), None, _pool.get()
    try:
        n_threads = _limit.acquire(holder)
        if n_threads > 1:
            pool = ThreadPoolExecutor(n_threads, thread_name_prefix="sklearn_bss")
        _pool.set(pool)
        yield
    finally:
        _pool.set(outer)
        if pool is not None:
            pool.shutdown(cancel_futures=True)
        _limit.release(holder)


def fold(function: Callable[[Any], T], tiles: Sequence[Any], combine: Callable[[T, T], T]) -> T:
    """Combine `function(tile)` over the tiles, in an order that no thread count changes."""
    if len(tiles) == 1:
        return function(tiles[0])
    _keep_tiles_on_the_heap()
    abandoned = threading.Event()

    def run(group: Sequence[Any]) -> T:
        result = function(group[0])
        for tile in group[1:]:
            if abandoned.is_set():
                break
            result = combine(result, function(tile))
        return result

    n = min(len(tiles), MAX_GROUPS)
    groups = [tiles[i * len(tiles) // n : (i + 1) * len(tiles) // n] for i in range(n)]
    pool = _pool.get()
    if pool is None:
        return reduce(combine, map(run, groups))
    context = copy_context()  # It holds NumPy's error state.
    try:
        return reduce(combine, pool.map(lambda group: context.copy().run(run, group), groups))
    finally:
        abandoned.set()


@cache
def _keep_tiles_on_the_heap() -> None:
    """Free one large, untouched block, after which glibc reuses tile-sized temporaries.

    Until then it maps and unmaps each of them (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    np.empty(12 * 2**20, dtype=np.uint8)
