"""Products and sums of a tile, of shape (rows, columns), in the forms that BLAS does fastest."""

from collections.abc import Callable
from math import gcd

import numpy as np
from scipy.sparse import issparse

from .arrays import Array, Constant, dense, namespace
from .buffers import elementwise, spare
from .tiles import ALIGNMENT, Sums

LONG = 8192  # Rows. Longer sums lose digits in float32.
SMALL_PRODUCT = 10**6  # Multiplications. OpenBLAS does no more than this without packing.
SHORT_ROW = 512  # Entries. NumPy broadcasts slowly along shorter rows.


def _folded(tile: Array) -> tuple[Array, int]:
    """A view with several short rows in each of its own, and how many."""
    if isinstance(tile, np.ndarray) and tile.flags.c_contiguous and len(tile) > SHORT_ROW:
        repeats = gcd(len(tile), ALIGNMENT) if tile.shape[1] < SHORT_ROW else 1
        return tile.reshape(-1, repeats * tile.shape[1]), repeats
    return tile, 1


def add_to_rows(tile: Array, vector: Constant) -> Array:
    """In place, where the library allows that."""
    wide, repeats = _folded(tile)
    wide += vector.like(tile, repeats)
    return wide if repeats == 1 else tile


def centred(values: Array, mean: Constant) -> Array:
    """A new float64 tile with the mean taken off."""
    values = dense(values)
    if not isinstance(values, np.ndarray):
        xp = namespace(values)
        values = xp.astype(values, xp.float64)
        values -= mean.like(values)
        return values
    if values.strides[0] < values.strides[1]:  # Stored by columns, as in a data frame.
        out = spare(values.T.shape, float)
        return np.subtract(values.T, mean.values[:, None], dtype=float, out=out).T
    wide, repeats = _folded(values)
    out = spare(wide.shape, float)
    return np.subtract(wide, mean.like(mean.values, repeats), dtype=float, out=out).reshape(
        values.shape
    )


def projected(values: Array, mean: Constant, matrix: Constant) -> Array:
    """(values - mean) @ matrix in float64. Sparse values stay sparse."""
    if issparse(values):
        return values @ matrix.like(mean.values) - matrix.image_of(mean)
    x = centred(values, mean)
    return times(x, matrix.like(x))


def _block_rows(tile: Array, width: int) -> int:
    """How many rows to multiply at a time, or 0 for all.

    BLAS does a small product without first packing its operands, which is up to twice as fast.
    Short sums also keep float32 accurate.
    """
    if isinstance(tile, np.ndarray) and (tile.size * width > SMALL_PRODUCT or len(tile) > LONG):
        rows = gcd(len(tile), ALIGNMENT)
        while rows * tile.shape[1] * width > SMALL_PRODUCT:
            rows //= 2
        if rows >= 32 and tile.flags.c_contiguous:
            return rows
    return 0


def times(tile: Array, matrix: Array) -> Array:
    """tile @ matrix"""
    if not isinstance(tile, np.ndarray):
        return tile @ matrix
    shape = len(tile), matrix.shape[1]
    if rows := _block_rows(tile, shape[1]):
        tile = tile.reshape(-1, rows, tile.shape[1])
    out = spare((*tile.shape[:-1], shape[1]), tile.dtype)
    return np.matmul(tile, matrix, out=out).reshape(shape)


def cross(first: Array, second: Array) -> Array:
    """first.T @ second"""
    if not (rows := _block_rows(first, second.shape[1])):
        return first.T @ second
    first, second = (tile.reshape(-1, rows, tile.shape[1]) for tile in (first, second))
    out = spare((len(first), first.shape[2], second.shape[2]), first.dtype)
    return np.matmul(first.mT, second, out=out).sum(axis=0)


def weigh(tile: Array, weights: Array | None) -> Array:
    return tile if weights is None else elementwise("multiply", tile, weights[:, None])


def total(tile: Array, weights: Array | None) -> Array:
    """The weighted sum of a tile's rows, as a product, which is faster than `sum`."""
    if weights is None:
        weights = namespace(tile).ones(tile.shape[0], dtype=tile.dtype, device=tile.device)
    if tile.ndim == 2 and tile.shape[0] > LONG and (rows := _block_rows(tile, 1)):
        blocks = weights.reshape(-1, 1, rows) @ tile.reshape(-1, rows, tile.shape[1])
        return blocks.sum(axis=(0, 1), dtype=float)
    # Unlike `@`, NumPy's `dot` frees the interpreter's lock even for a short result.
    return np.dot(weights, tile) if isinstance(tile, np.ndarray) else weights @ tile


def column_totals(
    values: Array, centre: Constant, weights: Array | None, terms: Callable[..., Sums]
) -> Sums:
    """The weighted sums down each column of `terms(x, columns)`, for x = values - centre.

    `columns` picks from an array with an entry for each column those that belong to x.
    """
    if not issparse(values):
        return tuple([total(term, weights) for term in terms(centred(values, centre), ...)])
    values.sum_duplicates()  # The tile is a copy.
    (n_rows, n_columns), columns = values.shape, values.indices
    weights = np.ones(n_rows) if weights is None else weights
    by_entry = np.repeat(weights, np.diff(values.indptr))
    has_zeros = np.bincount(columns, minlength=n_columns) < n_rows
    of_zeros = (weights.sum() - np.bincount(columns, by_entry, n_columns)) * has_zeros
    stored = terms(values.data - centre.values[columns], columns)
    zeros = terms(-centre.values * has_zeros, ...)
    return tuple(
        [
            np.bincount(columns, a * by_entry, n_columns) + b * of_zeros
            for a, b in zip(stored, zeros)
        ]
    )


def squared_lengths(tile: Array) -> Array:
    """Of each row."""
    ones = namespace(tile).ones(tile.shape[1], dtype=tile.dtype, device=tile.device)
    return elementwise("square", tile) @ ones
