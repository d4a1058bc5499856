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
from .reduction import Reduction

RESOLVED = 1e-6  # Of the largest size. Products with the covariance lose what is far smaller.
TOL = 1e-4  # The residual is relative to the columns' mean variance.


def leading_axes(rows: Rows, covariance: Covariance, reduction: Reduction) -> Axes:
    """In the columns' own units, with the largest deviation as one."""
    n_axes, rank_tol = reduction.n_components, reduction.rank_tol or 0
    assert isinstance(n_axes, int)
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
        variances, vectors = lobpcg(covariance_times, start, tol=tol, maxiter=reduction.max_passes)
    return Axes(np.sqrt(variances), vectors)
