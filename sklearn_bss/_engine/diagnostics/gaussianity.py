"""Which sources are plainly not Gaussian."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from ..sources import grid
from ..sources.histograms import Histograms

GAUSSIAN_LIMIT, GAUSSIAN_LIMIT_PER_SOURCE = 24.0, 5.0


@cache
def _smooth_test() -> np.ndarray:
    """Functions of y that are orthonormal, and orthogonal to 1, y and y^2, for a Gaussian."""
    y = grid.USUAL_SCALE * grid.CENTRES
    root = np.sqrt(np.diff(ndtr(grid.USUAL_SCALE * grid.EDGES)))[:, None]
    y = y.clip(-5, 5)
    features = np.column_stack([y**0, y, y * y, *((2 * ndtr(y) - 1) ** k for k in range(3, 9))])
    return (features @ np.linalg.inv(np.linalg.qr(features * root, "r")))[:, 3:]


def identifiable(histograms: Histograms) -> np.ndarray:
    """False for the sources that pass for Gaussian, if there are two or more."""
    gaussian = is_gaussian(histograms)
    return ~gaussian | (gaussian.sum() < 2)


def is_gaussian(histograms: Histograms) -> np.ndarray:
    statistic = histograms.n_samples * np.sum((histograms.mass @ _smooth_test()) ** 2, axis=1)
    statistic[histograms.scale < grid.USUAL_SCALE] = np.inf
    # ICA seeks out the least Gaussian directions of noise, and finds more in more dimensions.
    ordered = np.sort(statistic)
    limits = GAUSSIAN_LIMIT + GAUSSIAN_LIMIT_PER_SOURCE * np.arange(1, len(ordered) + 1)
    passing = np.flatnonzero(ordered < limits)
    return statistic <= (ordered[passing[-1]] if len(passing) else -1)
