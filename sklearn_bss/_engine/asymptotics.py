"""V[k, l]: N times the mean square of source l's gain in output k, as N grows.

For each unit-variance source, `covariance` is E[y g], `slope` is E[g'] and `variance` is Var(g).
"""

import numpy as np

from .arrays import Floats


def _ratio(numerator: Floats, root: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        V = np.where(root == 0, np.inf, np.maximum(numerator, 0) / root**2)
    np.fill_diagonal(V, 0)
    return V


def symmetric(covariance: Floats, slope: Floats, variance: Floats, weights: Floats) -> Floats:
    noise, pull = weights**2 * (variance - covariance**2), np.abs(weights * (slope - covariance))
    return _ratio(noise[:, None] + noise + pull**2, pull[:, None] + pull)


def deflation(covariance: Floats, slope: Floats, variance: Floats, turns: Floats) -> Floats:
    """Source k is the `turns[k]`th to be extracted."""
    gamma, tau = (variance - covariance**2)[:, None], (slope - covariance)[:, None]
    one_unit = _ratio(np.tile(gamma, len(turns)), tau)
    return np.where(turns[:, None] <= turns, one_unit, one_unit.T + 1)


def natural_gradient(covariance: Floats, slope: Floats, variance: Floats) -> Floats:
    covariance = np.maximum(covariance, 1e-12)
    kappa, power = slope / covariance, variance / covariance**2
    return _ratio(kappa**2 * power[:, None] + power - 2 * kappa, kappa[:, None] * kappa - 1)
