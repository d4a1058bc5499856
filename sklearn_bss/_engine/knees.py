"""Choose each source's knee theta and outer slope a from its histogram."""

from functools import cache

import numpy as np

from ..nonlinearities import PiecewiseLinear
from . import grid
from .arrays import Floats
from .asymptotics import Statistics
from .marginals import Marginals

KNEES = grid.EDGES[grid.BINS // 2 + 2 : grid.BINS // 2 + 82 : 2]  # theta from 0.05 to 5.
MIN_OUTER_MASS = 0.03  # With less beyond the knee, g is nearly linear and the solution fragile.
LEAK, PAUSE_THETA = 0.7, 0.3  # Soft lower bounds on theta.
CAUTION = 3.0  # A tau of this many squared standard errors is halved, lest it be noise.
PRIOR = 80 * np.log(KNEES * grid.USUAL_SCALE / 0.7) ** 2  # Few samples favour a middling knee.
SHARPNESS = 24  # Knees are averaged by their merit to this power.
MAX_SLOPE = 50.0


@cache
def _tables() -> Floats:
    t = grid.CENTRES[:, None]
    g = np.clip(t, -KNEES, KNEES)
    # A little smoothing steadies the mass inside each knee.
    return grid.blur(1.0) @ np.hstack([t, t * t, g, g * g, g * t, np.abs(t) < KNEES])


def _at_every_knee(marginals: Marginals) -> Statistics:
    sums = marginals.mass @ _tables()
    mean, square = sums[:, :1], sums[:, 1:2]
    g, gg, gt, inside = sums[:, 2:].reshape(len(sums), 4, -1).transpose(1, 0, 2)
    product = gt - g * mean
    covariance = product / np.maximum(square - mean * mean, 1e-12)
    gamma = np.maximum(gg - g * g - covariance * product, 0) * marginals.scale[:, None] ** 2
    return Statistics(covariance, inside, gamma)


def huber_statistics(marginals: Marginals, theta: Floats) -> Statistics:
    """For Huber's g, the slope is the mass within the knee, and -tau is Chao and Douglas's f."""
    return marginals.describe(PiecewiseLinear(theta))


def choose_knees(marginals: Marginals, sign: float = 0) -> tuple[Floats, Floats]:
    """The theta with the least asymptotic error, and its weight in symmetric orthogonalisation.

    A nonzero `sign` asks for a tau of that sign, where there is one.
    """
    huber, n = _at_every_knee(marginals), marginals.n_samples
    tau, inside = huber.tau, huber.slope
    outside = np.maximum(1 - inside, 0)
    square = tau * tau
    size = np.abs(tau) * square / (square + CAUTION * (inside * outside + 1 / n) / n)
    weight = size / (huber.gamma + square / 2 + 1e-12)
    merit = size * weight * np.minimum(outside / MIN_OUTER_MASS, 1) ** 2 + 1e-12
    merit *= np.exp(PRIOR / -n)
    # A knee inside the errors that a spike leaves in other outputs would see nothing of them.
    least = np.maximum(LEAK * np.sqrt(marginals.fourth / n), PAUSE_THETA * marginals.pause_together)
    merit *= np.minimum(KNEES * (marginals.scale / (least + 1e-12))[:, None], 1) ** 4
    if sign:
        merit = np.where(tau * sign > 0, merit, 1e-6 * merit)

    # An average around the best knee is steadier than the best knee, and varies continuously
    # with the data. It must not cross a zero of tau, where g would separate nothing.
    sources, best = np.arange(len(merit)), merit.argmax(axis=1)
    lobe = np.zeros(merit.shape)
    lobe[:, 1:] = (tau[:, 1:] * tau[:, :-1] <= 0).cumsum(axis=1)
    share = (merit / merit[sources, best, None]) ** SHARPNESS * (lobe == lobe[sources, best, None])
    share /= share.sum(axis=1, keepdims=True)
    # A quarter makes the gradient as large as with one shared knee, so that tol means the same.
    return share @ KNEES * marginals.scale, np.vecdot(share, weight) / 4


def choose_slopes(huber: Statistics) -> Floats:
    """The outer slope that brings g closest to the score function, in mean square."""
    bend = huber.tau / (huber.gamma + 1e-12)
    outer = np.maximum(1 - bend * huber.covariance, 0)
    return outer / np.maximum(outer + bend, outer / MAX_SLOPE)
