"""Keep tile-sized temporaries on the heap, with ordinary allocations that are harmless anywhere.

glibc otherwise maps and unmaps each of them, and the page faults can cost more than the
arithmetic. See M_MMAP_THRESHOLD in mallopt(3).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np


@cache
def raise_mapping_threshold() -> None:
    """glibc raises its threshold to the size of the largest mapped block that is freed."""
    np.empty(12 * 2**20, dtype=np.uint8)


@contextmanager
def heap_room() -> Iterator[None]:
    """For Dask's workers, whose threshold is frozen by their MALLOC_TRIM_THRESHOLD_.

    Small blocks, freed beneath one that is kept, merge into a gap that large ones can reuse.
    """
    blocks = [np.empty(60_000, dtype=np.uint8) for _ in range(300)]
    blocks[:] = [max(blocks, key=lambda block: block.ctypes.data)]
    yield
