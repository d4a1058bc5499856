"""Apply a function to every row, tile by tile."""

from collections.abc import Callable

import numpy as np

from .arrays import Array, namespace
from .buffers import converted
from .threads import fold, tile_threads
from .tiles import ONE_TILE, Sums, add, tile_spans


def map_rows(X: Array, function: Callable[[Array], Array], width: int, precision: str) -> Array:
    """Stack `function`'s results for the tiles of X, in the given precision."""
    xp = namespace(X)
    dtype = getattr(xp, precision)
    spans = tile_spans(X.shape[0], max(X.shape[1], width), xp is np)
    if xp is not np:
        return xp.concat([xp.astype(function(X[span, :]), dtype) for span in spans])
    if X.size * width < ONE_TILE:  # Too little work for BLAS to share out.
        return saturated(function, X, precision)
    result = np.empty((X.shape[0], width), dtype)

    def fill(span: slice) -> Sums:
        result[span] = saturated(function, X[span], precision)
        return ()

    with tile_threads():
        fold(fill, spans, add)
    return result


def saturated(function: Callable[[Array], Array], values: Array, precision: str) -> Array:
    """An outlier may be more standard deviations out than a float holds. It gets the largest."""
    try:
        with np.errstate(over="raise"):
            return converted(function(values), precision)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            result = converted(function(values), precision)
        return np.nan_to_num(result, nan=float(np.finfo(precision).min))
