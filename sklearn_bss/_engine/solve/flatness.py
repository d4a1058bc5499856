"""When steps gain so little that the data can tell no more, though the gradient is not yet nil."""

import numpy as np

from .iterate import Iterate
from .problem import Problem

# Sampling noise alone is worth half a nat of log-likelihood for each pair of outputs. At a tol of
# 1e-4, steps that gain a hundredth of that are taken to have arrived.
NOISE_UNIT = 1e-4 / 0.005**0.5
# In nats, for one output. Its pairs all count the same common loudness, so their sum overstates it.
MOST_LEFT = 0.125


def flatness(problem: Problem, iterate: Iterate, gain: float, excess: np.ndarray | None) -> float:
    """A step's `gain` in the objective, on the scale of tol.

    It is set against the sampling noise, and against the mutual information that is left between
    the outputs. On real recordings that is far the larger, and no matrix can remove it.
    """
    nats = gain * problem.sources.nats_per_cost
    if not problem.sources.adapts:  # A fixed g has no natural size, and may be nearly linear.
        nats /= iterate.gradient_unit
    m = len(iterate.W)
    against_noise = NOISE_UNIT * (nats * problem.data.count / (m * (m - 1) / 2)) ** 0.5
    if excess is None:
        return against_noise
    return min(against_noise, nats / (_information_left(excess) + 1e-300))


def _information_left(excess: np.ndarray) -> float:
    """Where one output changes another's variance by the share e, they share about e^2 / 4 nats."""
    shared = excess**2 / 4
    np.fill_diagonal(shared, 0)
    return float(np.minimum(shared.sum(axis=1) / 2, MOST_LEFT).sum())
