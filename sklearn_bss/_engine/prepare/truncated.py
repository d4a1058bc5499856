"""The leading principal axes of rows that are too many and too long for a covariance matrix."""

import warnings

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import lobpcg

from ..data.arrays import Constant
from ..data.products import centred, projected, weigh
from ..data.rows import Rows
from ..data.tiles import Sums, Tile
from .axes import Axes
from .covariance import Covariance

RESOLVED = 1e-6  # Of the largest size. Products with the covariance lose what is far smaller.
TOL, MAX_PASSES = 1e-4, 30  # The residual is relative to the columns' mean variance.


def leading_axes(rows: Rows, covariance: Covariance, n_axes: int, rank_tol: float) -> Axes:
    """In the columns' own units, with the largest deviation as one."""
    mean, unit = Constant(covariance.mean), covariance.deviation.max()

    def covariance_times(block: np.ndarray) -> np.ndarray:
        directions = Constant(block / unit)

        def kernel(tile: Tile) -> Sums:
            if issparse(x := tile.values):
                y = weigh(projected(x, mean, directions), tile.weights)
                return (x.T @ y - np.outer(mean.values, y.sum(axis=0)),)
            x = centred(x, mean)
            return (x.T @ weigh(x @ directions.like(x), tile.weights),)

        return rows.in_large_tiles().mean(kernel)[0] / unit

    start = covariance_times(np.random.default_rng(0).standard_normal((rows.n_columns, n_axes)))
    start, variances, _ = np.linalg.svd(start, full_matrices=False)
    start = start[:, variances > max(rank_tol, RESOLVED) ** 2 * variances[0]]
    tol = TOL * np.mean((covariance.deviation / unit) ** 2)
    with warnings.catch_warnings():
        # Axes inside a flat spectrum converge slowly, and any of them serves as well.
        warnings.simplefilter("ignore", UserWarning)
        variances, vectors = lobpcg(covariance_times, start, tol=tol, maxiter=MAX_PASSES)
    return Axes(np.sqrt(variances), vectors)
