"""One pass: a kernel's sums over all tiles, in float64 and on the host."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any

import numpy as np

from .arrays import Array, is_on_device, namespace, to_host
from .buffers import converted
from .threads import fold
from .tiles import Sums, add


def sum_over(tiles: Sequence[Any], kernel: Callable[[Any], Sums], like: Array) -> Sums:
    """The tiles are where `like` is."""

    def in_float64(tile: Any) -> Sums:
        """Sums across tiles keep their digits, whatever a tile's precision."""
        return tuple([s if type(s) is list else _double(s) for s in kernel(tile)])

    if (xp := namespace(like)) is np:
        return fold(in_float64, tiles, add)
    # A device's modes and streams are local to the calling thread, and each copy waits for it.
    is_torch = hasattr(xp, "autocast")
    with xp.autocast(like.device.type, enabled=False) if is_torch else nullcontext():
        sums = reduce(add, map(in_float64, tiles))
    return tuple([s if type(s) is list else to_host(s) for s in sums])


def _double(part: Any) -> Array:
    return converted(part, "float64") if is_on_device(part) else np.asarray(part, dtype=float)
