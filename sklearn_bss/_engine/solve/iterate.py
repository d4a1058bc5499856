"""What is known of the objective at one unmixing W, in whitened coordinates."""

from typing import NamedTuple

import numpy as np

from ..sources.moments import Moments

# Gradients are as large as the curvature times the error. `tol` is meant for ordinary sources,
# whose pairs have curvatures in this range; beyond it, the gradient is scaled back.
LEAST_CURVATURE, MOST_CURVATURE = 0.1, 10.0
ROUNDING = 1e-6  # Of float32 sums, relative to their terms.


class Iterate(NamedTuple):
    W: np.ndarray  # (m, m), with unit rows.
    moments: Moments
    weights: np.ndarray  # (m,): of each output's cost in the objective.
    gradient: np.ndarray  # (m, m): the relative gradient, of the objective at (I + E) W in E.
    curvature: np.ndarray  # Shaped as the slope: each output's share of the pairwise Hessian.
    gradient_unit: float  # Below one when g is so nearly linear that every gradient is small.
    size: float  # The gradient's largest entry, scaled back as above.
    flatness: float = np.inf  # What a solver may offer in its place, where it shrinks slowly.

    @property
    def residual(self) -> float:
        """What `tol` bounds."""
        return min(self.size, self.flatness)


def by_pairs(slope: np.ndarray) -> np.ndarray:
    """With a row for each output, whether it has one slope or one along each other output."""
    return slope.reshape(len(slope), -1)


def make_iterate(
    W: np.ndarray,
    moments: Moments,
    weights: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    strongest: float,
) -> Iterate:
    """`strongest` is the largest curvature of a pair."""
    # This is all the curvature that a linear g has.
    rounding = ROUNDING * np.abs(weights * moments.slope.T).max() + 1e-100
    unit, size = min(1.0, strongest / LEAST_CURVATURE + rounding), np.abs(gradient)
    if 2 * strongest > MOST_CURVATURE:
        h = by_pairs(curvature)
        size /= np.maximum((h + h.T) / MOST_CURVATURE, 1)
    return Iterate(W, moments, weights, gradient, curvature, unit, float(size.max() / unit))
