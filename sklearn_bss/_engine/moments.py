"""One pass over the rows: everything that a solver needs to know of them."""

from typing import NamedTuple

import numpy as np

from ..nonlinearities import Nonlinearity
from .arrays import Array, Floats
from .samples import Sums, Whitened


class Moments(NamedTuple):
    cross: Floats  # E[g_k(y_k) y_l]
    slope: Floats  # E[g_k'(y_k)]
    cost: Floats  # E[G_k(y_k)]


def nonlinear_moments(samples: Whitened, W: Floats, nonlinearity: Nonlinearity) -> Moments:
    """The moments of g without its linear part, which whiteness gives for free."""
    shape, gain, scale = nonlinearity._kernel(), nonlinearity.gain, nonlinearity.scale

    def kernel(t: Array, weights: Array | None) -> Sums:
        h, slope, cost = shape(t, weights)
        return h @ t.T, slope, cost

    # Folding the scales into W spares a multiplication of every entry.
    cross, slope, cost = samples.average((W.T / scale).T, kernel)
    return Moments((cross.T * gain).T * scale, slope * (gain / scale), cost * (gain * scale))


def full_moments(samples: Whitened, W: Floats, nonlinearity: Nonlinearity) -> Moments:
    """The moments of all of g, for unit rows W."""
    cross, slope, cost = nonlinear_moments(samples, W, nonlinearity)
    linear = nonlinearity.linear
    if not np.any(linear):
        return Moments(cross, slope, cost)
    return Moments(cross + (W @ W.T * linear).T, slope + linear, cost + linear / 2)
