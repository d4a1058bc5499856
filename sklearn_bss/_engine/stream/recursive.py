"""Recursive Newton steps: a batch's gradient is divided by the Hessian of the whole stream.

As in recursive least squares, that gives each batch the say that its information earns. A source
that is loud for once shows its leaks into the others very precisely, so they are corrected at once.
"""

from typing import NamedTuple

import numpy as np

from ..solve.hessian import FLOOR, solve_pairs
from ..solve.line_search import MAX_TURN
from ..sources.histograms import Histograms
from ..sources.models import SourceModel
from .batch import Batch

MAX_STEPS, SHORT_STEP = 8, 0.05  # After a shorter step, the next would be lost in the noise.


class Information(NamedTuple):
    """The quadratic that stands for some rows' objective, about its minimum."""

    hessian: np.ndarray  # [k, l]: the mean of g_k'(y_k) y_l^2.
    n_rows: float

    def joined(self, other: "Information") -> "Information":
        n_rows = self.n_rows + other.n_rows
        change = other.n_rows / n_rows * (other.hessian - self.hessian)
        return Information(self.hessian + change, n_rows)


class Correction(NamedTuple):
    T: np.ndarray  # The new outputs are T y.
    information: Information  # With the batch in it.
    kept: np.ndarray  # The share of each output's earlier error that is left.
    residual: float  # The batch's largest gradient, before the steps.


def correct(
    batch: Batch, past: Information, sources: SourceModel, shapes: Histograms
) -> Correction:
    """Minimise the objective of the batch plus the past's quadratic."""
    statistics, weights, linear = sources.normalised(shapes)
    k, n_rows = len(weights), batch.data.count
    share = n_rows / (past.n_rows + n_rows)
    T, moved, residuals = np.eye(k), np.zeros((k, k)), []
    for _ in range(MAX_STEPS):
        scale = batch.scale(T)
        U, loudness = T / scale[:, None], scale / scale[:, None]  # [k, l]: of l, relative to k.
        moments = sources.moments(batch.data, U, coupled=False)
        gradient = weights[:, None] * moments.cross + linear[:, None] * (U @ batch.scatter @ U.T)
        np.fill_diagonal(gradient, 0)
        residuals.append(np.abs(gradient).max())
        # A few rows say little of the slope, so the histograms stand in for them.
        own_slope = weights * moments.slope + linear
        slope = statistics.slope + batch.local_share * (own_slope - statistics.slope)
        own = Information(np.maximum(slope, 1)[:, None] * loudness**2, n_rows)

        of_past = past.hessian * moved + moved.T
        step = -_divided(
            share * gradient * loudness + (1 - share) * of_past, past.joined(own).hessian
        )
        # No line search guards the step, and a nearly Gaussian output would leap.
        step /= np.maximum(np.linalg.norm(step * loudness, axis=1) / MAX_TURN, 1)[:, None]
        T, moved = T + step @ T, moved + step
        if np.abs(step * loudness).max() < SHORT_STEP:
            break
    information = past.joined(own)
    kept = (1 - share) * np.mean(past.hessian / information.hessian, axis=1)
    return Correction(T, information, kept, residuals[0])


def _divided(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Each pair is first scaled to equal curvatures, so that the floor has no units."""
    balance = (hessian / hessian.T) ** 0.25
    return solve_pairs(gradient / balance, hessian / balance**2, FLOOR) / balance
