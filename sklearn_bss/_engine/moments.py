"""One pass over the rows: everything that a solver needs to know of them."""

from typing import NamedTuple

from ..nonlinearities import Nonlinearity
from . import arrays
from .arrays import Array, Floats, total, weigh
from .samples import Sums, Whitened


class Moments(NamedTuple):
    cross: Floats  # E[g_k(y_k) y_l]
    slope: Floats  # E[g_k'(y_k)]
    cost: Floats  # E[G_k(y_k)]
    coupling: Floats | None  # E[g_k'(y_k) y_l^2], which is E[g_k'(y_k)] for independent outputs.


def nonlinear_moments(
    samples: Whitened, W: Floats, nonlinearity: Nonlinearity, coupled: bool = False
) -> Moments:
    """The moments of g without its linear part, which whiteness gives for free.

    The coupling costs a third matrix product, so it is measured only on request.
    """
    shape, gain, scale = nonlinearity._kernel(), nonlinearity.gain, nonlinearity.scale

    def kernel(t: Array, weights: Array | None) -> Sums:
        h, slope, cost = shape(t, weights)
        sums = arrays.cross(weigh(h, weights), t), total(slope, weights), cost
        if not coupled:
            return sums
        t *= t
        return (*sums, arrays.cross(weigh(slope, weights), t))

    # Folding the scales into W spares a multiplication of every entry.
    cross, slope, cost, *rest = samples.average((W.T / scale).T, kernel)
    cost = (cost + nonlinearity._cost_per_product * cross.diagonal()) * (gain * scale)
    coupling = ((rest[0] * scale**2).T * (gain / scale)).T if coupled else None
    return Moments((cross.T * gain).T * scale, slope * (gain / scale), cost, coupling)


def full_moments(
    samples: Whitened, W: Floats, nonlinearity: Nonlinearity, coupled: bool = False
) -> Moments:
    """The moments of all of g, for unit rows W."""
    cross, slope, cost, coupling = nonlinear_moments(samples, W, nonlinearity, coupled)
    linear = nonlinearity.linear
    coupling = None if coupling is None else (coupling.T + linear).T
    return Moments(cross + (W @ W.T * linear).T, slope + linear, cost + linear / 2, coupling)
