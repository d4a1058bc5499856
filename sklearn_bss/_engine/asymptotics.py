"""V[k, l]: N times the mean square of source l's gain in output k, as N grows."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats


class Statistics(NamedTuple):
    """Of a nonlinearity g on unit-variance sources."""

    covariance: Floats  # E[y g]
    slope: Floats  # E[g']
    gamma: Floats  # Var(g) - E[y g]^2

    @property
    def tau(self) -> Floats:
        """The stability margin. For Huber's g it is positive on heavy tails."""
        return self.slope - self.covariance

    def transformed(self, factor: Floats | float, linear: Floats | float) -> "Statistics":
        """The statistics of factor * g(y) + linear * y."""
        covariance, slope, gamma = self
        return Statistics(factor * covariance + linear, factor * slope + linear, factor**2 * gamma)


def _ratio(numerator: Floats, root: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        V = np.where(root == 0, np.inf, numerator / root**2)
    np.fill_diagonal(V, 0)
    return V


def symmetric(statistics: Statistics, weights: Floats | float) -> Floats:
    noise, pull = weights**2 * statistics.gamma, np.abs(weights * statistics.tau)
    return _ratio(noise[:, None] + noise + pull**2, pull[:, None] + pull)


def deflation(statistics: Statistics, turns: Floats) -> Floats:
    """Source k is the `turns[k]`th to be extracted."""
    one_unit = _ratio(np.tile(statistics.gamma[:, None], len(turns)), statistics.tau[:, None])
    return np.where(turns[:, None] <= turns, one_unit, one_unit.T + 1)


def natural_gradient(statistics: Statistics) -> Floats:
    """Infinite for a pair on which the separating solution is unstable."""
    _, kappa, gamma = statistics.transformed(1 / statistics.covariance, 0)
    noise = kappa**2 * gamma[:, None] + gamma + (kappa - 1) ** 2
    return _ratio(noise, np.maximum(kappa[:, None] * kappa - 1, 0))
