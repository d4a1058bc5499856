"""Run tiles on one thread for each core, with BLAS held to one thread."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .heap import raise_mapping_threshold

T = TypeVar("T")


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
        _helpers.set(())


_limit = _BlasLimit()
_helpers: ContextVar[Sequence[Callable[..., Any]]] = ContextVar("helpers", default=())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


@contextmanager
def tile_threads() -> Iterator[None]:
    """Lend the BLAS threads to `fold`. No thread outlives the block."""
    holder, pool, outer = object(), None, _helpers.get()
    try:
        n_helpers = _limit.acquire(holder) - 1
        if n_helpers:
            pool = ThreadPoolExecutor(n_helpers, thread_name_prefix="sklearn_bss")
        _helpers.set([pool.submit] * n_helpers if pool else [])
        yield
    finally:
        _helpers.set(outer)
        if pool is not None:
            pool.shutdown(cancel_futures=True)
        _limit.release(holder)


def fold(function: Callable[[Any], T], tiles: Sequence[Any], combine: Callable[[T, T], T]) -> T:
    """Combine `function(tile)` over the tiles, in their order, whichever thread gets to each."""
    if len(tiles) == 1:
        return function(tiles[0])
    raise_mapping_threshold()
    waiting, lock = iter(range(len(tiles))), threading.Lock()
    early: dict[int, T] = {}
    combined: list[T] = []
    n_combined, has_failed = 0, False

    def work() -> None:
        nonlocal n_combined, has_failed
        try:
            while not has_failed and (index := next(waiting, None)) is not None:
                early[index] = function(tiles[index])
                with lock:
                    while n_combined in early:
                        combined[:] = [reduce(combine, [*combined, early.pop(n_combined)])]
                        n_combined += 1
        except BaseException:  # Ctrl-C included: the other threads stop after their tile.
            has_failed = True
            raise

    # The context holds NumPy's error state.
    jobs = [submit(copy_context().run, work) for submit in _helpers.get()[: len(tiles) - 1]]
    work()
    for job in jobs:
        if not job.cancel():
            job.result()
    return combined[0]
