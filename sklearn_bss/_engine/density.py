"""Densities from histograms: the log-likelihood, and which sources are plainly not Gaussian."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import ndtr

from . import grid
from .arrays import Array, Constant, Floats, look_up, namespace
from .marginals import Marginals

BANDWIDTHS = (0.5, 1, 1.7, 2.7, 4, 6, 9, 14)  # In bins.
OUTLIER_SHARE = 1e-9  # Of the discarded directions' density that is not Gaussian.
GAUSSIAN_LIMIT, GAUSSIAN_LIMIT_PER_SOURCE = 24.0, 5.0


def _smoothed(marginals: Marginals) -> Floats:
    """A Gaussian and smoothed histograms, blended by how well each predicts a left-out row."""
    mass, n = marginals.mass, marginals.n_samples
    gaussian = np.diff(ndtr(marginals.scale[:, None] * grid.EDGES))
    # One more sample, spread over all bins, gives tails that fall as 1 / y^2.
    counts = (
        n * np.array([gaussian, *(mass @ grid.blur(width) for width in BANDWIDTHS)]) + 1 / grid.BINS
    )
    own = np.array([np.zeros(grid.BINS), *(grid.blur(width).diagonal() for width in BANDWIDTHS)])
    fit = n * np.vecdot(mass, np.log(np.maximum(counts - own[:, None], 1 / grid.BINS)))
    belief = np.exp(fit - fit.max(axis=0))
    return np.einsum("bk,bki->ki", belief / belief.sum(axis=0), counts) / (n + 1)


def source_log_density(marginals: Marginals) -> Callable[[Array], Array]:
    """A function from sources, each divided by its grid's scale, to each row's log-density."""
    mass = np.pad(_smoothed(marginals), ((0, 0), (0, 1)), mode="edge")
    mass *= grid.BINS_PER_UNIT
    # Lines between the bins' centres, in a position that is half a bin back.
    rise = np.diff(mass).ravel()
    level, rises = Constant(mass[:, :-1].ravel() - rise * np.arange(len(rise))), Constant(rise)
    origin = Constant(grid.origins(len(mass)) - 0.5 + 1e-9)
    ones, constant = Constant(np.ones(len(mass))), -float(np.log(marginals.scale).sum())

    def log_density(t: Array) -> Array:
        xp = namespace(t)
        t = xp.clip(t, -1e100, 1e100)
        density = grid.position(t, origin)
        index = grid.whole_part(density)
        density *= look_up(rises.like(t), index)
        density += look_up(level.like(t), index)
        t = xp.abs(t)
        t += 1.0
        t *= t
        density /= t  # From bins of u to y.
        return xp.log(density) @ ones.like(t) + constant

    return log_density


def gaussian_log_density(z: Array, n_dimensions: int) -> Array:
    """Of white rows. A trace of heavy tails keeps one outlier from swamping a mean."""
    xp, size = namespace(z), namespace(z).abs(z)
    bounded = xp.clip(size, 0.0, 1e100)
    gaussian = -(xp.vecdot(bounded, bounded) + n_dimensions * float(np.log(2 * np.pi))) / 2
    tails = -2 * xp.sum(xp.log1p(size), axis=1) - n_dimensions * float(np.log(2))
    return xp.logaddexp(gaussian, tails + float(np.log(OUTLIER_SHARE)))


@cache
def _smooth_test() -> Floats:
    """Functions of y that are orthonormal, and orthogonal to 1, y and y^2, for a Gaussian."""
    y = grid.USUAL_SCALE * grid.CENTRES
    root = np.sqrt(np.diff(ndtr(grid.USUAL_SCALE * grid.EDGES)))[:, None]
    y = y.clip(-5, 5)
    features = np.column_stack([y**0, y, y * y, *((2 * ndtr(y) - 1) ** k for k in range(3, 9))])
    return (features @ np.linalg.inv(np.linalg.qr(features * root, "r")))[:, 3:]


def identifiable(marginals: Marginals) -> Floats:
    """False for the sources that pass for Gaussian, if there are two or more."""
    statistic = marginals.n_samples * np.sum((marginals.mass @ _smooth_test()) ** 2, axis=1)
    statistic[marginals.scale < grid.USUAL_SCALE] = np.inf
    # ICA seeks out the least Gaussian directions of noise, and finds more in more dimensions.
    ordered = np.sort(statistic)
    limits = GAUSSIAN_LIMIT + GAUSSIAN_LIMIT_PER_SOURCE * np.arange(1, len(ordered) + 1)
    passing = np.flatnonzero(ordered < limits)
    if not len(passing) or passing[-1] == 0:
        return np.ones(len(ordered), dtype=bool)
    return statistic > ordered[passing[-1]]
