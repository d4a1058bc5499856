"""The three systems of equations whose solutions separate the sources.

Each gives the relative gradient at an unmixing W, in whitened coordinates, and an approximate
Hessian that is exact for independent outputs. All of it is m x m algebra.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..nonlinearities import Learned, Nonlinearity
from .arrays import Floats
from .linalg import gram_schmidt, polar, rotate, unit_rows
from .moments import Moments, full_moments, nonlinear_moments
from .samples import Whitened

FLOOR = 0.01  # Of the curvature, which is nil between two Gaussian outputs.
MAX_SIGN_CHANGES = 6


class Point(NamedTuple):
    W: Floats
    moments: Moments
    weights: Floats  # Of each output's cost in the objective.
    gradient: Floats
    curvature: Floats
    unit: float  # Below one when g is so nearly linear that every gradient is small.
    residual: float  # What `tol` bounds.


def _point(
    W: Floats, moments: Moments, weights: Floats, gradient: Floats, curvature: Floats, bend: float
) -> Point:
    # The plain gradient would be too lax a test where all curvature is slight, and beyond the
    # reach of rounding where it is huge, as for discrete and spiky sources.
    unit = min(1.0, 10 * bend + 1e-30)
    residual = (np.abs(gradient) / np.maximum(curvature / 10, unit)).max()
    return Point(W, moments, weights, gradient, curvature, unit, float(residual))


class Equations(ABC):
    def __init__(self, nonlinearity: Nonlinearity, weights: Floats | float = 1.0) -> None:
        self.nonlinearity, self.weights = nonlinearity, weights

    @abstractmethod
    def evaluate(self, samples: Whitened, W: Floats) -> Point:
        """One pass over the rows."""

    @abstractmethod
    def move(self, W: Floats, step: Floats) -> Floats:
        """Go to about W + step W, keeping the constraint."""

    def newton(self, point: Point, gradient: Floats) -> Floats:
        """Divide by the approximate Hessian."""
        return gradient / np.maximum(point.curvature, FLOOR * point.unit)

    def rise(self, start: Point, end: Point) -> float:
        """The change in the objective."""
        return float(start.weights @ (end.moments.cost - start.moments.cost))


class Orthogonal(Equations):
    """FastICA. The linear part of g cancels, so it is never computed."""

    def __init__(self, nonlinearity: Nonlinearity, weights: Floats | float = 1.0) -> None:
        super().__init__(nonlinearity, weights)
        self.signs: Floats | None = None
        self.sign_changes: Floats | int = 0

    @abstractmethod
    def orthonormalise(self, M: Floats) -> Floats: ...

    def move(self, W: Floats, step: Floats) -> Floats:
        return rotate(W, step)

    def fixed_point(self, point: Point) -> Floats:
        """w <- E[g(y) v] - E[g'(y)] w for every unit, then orthogonalisation."""
        cross, slope, _ = point.moments
        update = cross @ point.W - slope[:, None] * point.W
        return self.orthonormalise((update.T * self.weights).T)

    def _measure(self, samples: Whitened, W: Floats) -> tuple[Moments, Floats, Floats]:
        """The moments, the signed weights, and each unit's share of the curvature."""
        moments = nonlinear_moments(samples, W, self.nonlinearity)
        tau = moments.slope - moments.cross.diagonal()
        weights = np.copysign(self.weights, tau)
        return moments, weights, weights * tau


class Symmetric(Orthogonal):
    orthonormalise = staticmethod(polar)

    def evaluate(self, samples: Whitened, W: Floats) -> Point:
        moments, weights, bend = self._measure(samples, W)
        if self.signs is not None:
            # A nearly Gaussian output can change sign for ever, each time moving the solution.
            weights = np.where(self.sign_changes < MAX_SIGN_CHANGES, weights, self.signs)
            self.sign_changes = self.sign_changes + (weights != self.signs)
        self.signs = weights
        pull = weights[:, None] * moments.cross
        return _point(W, moments, weights, pull - pull.T, bend[:, None] + bend, 2 * bend.max())


class Ordered(Orthogonal):
    """Deflation: each unit is pulled only along the units after it."""

    orthonormalise = staticmethod(gram_schmidt)

    def evaluate(self, samples: Whitened, W: Floats) -> Point:
        moments, weights, bend = self._measure(samples, W)
        pull = np.triu(weights[:, None] * moments.cross, 1)
        curvature = np.triu(np.broadcast_to(bend[:, None], W.shape), 1)
        return _point(W, moments, weights, pull - pull.T, curvature + curvature.T, bend.max())


class Free(Equations):
    """The natural gradient's stationary points: E[g_k(y_k) y_l] = 0 for k != l.

    Outputs keep unit variance, so that a knee means the same here as in FastICA, and each g is
    brought to E[y g] = 1 instead. A knee function is divided by its E[y g]. A learned score gets
    a linear term, since it may vanish on every level of a discrete source.
    """

    def evaluate(self, samples: Whitened, W: Floats) -> Point:
        return self.assess(W, full_moments(samples, W, self.nonlinearity), W @ W.T)

    def assess(self, W: Floats, moments: Moments, covariance: Floats) -> Point:
        own = moments.cross.diagonal()
        is_learned = isinstance(self.nonlinearity, Learned)
        weights = np.ones(len(W)) if is_learned else 1 / np.maximum(own, 1e-12)
        linear = 1 - weights * own
        gradient = weights[:, None] * moments.cross + linear[:, None] * covariance
        gradient.flat[:: len(W) + 1] = 0
        kappa = weights * moments.slope + linear
        curvature = kappa[:, None] + np.zeros(len(W))
        return _point(W, moments, weights, gradient, curvature, np.abs(kappa - 1).max())

    def move(self, W: Floats, step: Floats) -> Floats:
        return unit_rows(W + step @ W)

    def newton(self, point: Point, gradient: Floats) -> Floats:
        """Solve [[h_kl, 1], [1, h_lk]] for each pair, made positive definite."""
        h = point.curvature
        smaller = (h + h.T - np.sqrt((h - h.T) ** 2 + 4)) / 2
        h = h + np.maximum(FLOOR * point.unit - smaller, 0)
        return (h.T * gradient - gradient.T) / np.maximum(h * h.T - 1, 1e-15)

    def rise(self, start: Point, end: Point) -> float:
        log_dets = np.linalg.slogdet(np.array([start.W, end.W]))[1]
        return super().rise(start, end) + float(log_dets[0] - log_dets[1])
