"""The three systems of equations whose solutions separate the sources.

Each gives the relative gradient at an unmixing W, in whitened coordinates, and an approximate
Hessian that is exact for independent outputs. All of it is m x m algebra.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..nonlinearities import Learned, Nonlinearity
from .arrays import Floats
from .asymptotics import Statistics
from .linalg import gram_schmidt, polar, rotate, unit_rows
from .marginals import Marginals
from .moments import Moments, full_moments, nonlinear_moments
from .samples import Whitened

FLOOR = 0.003  # Of the curvature, which is nil between two Gaussian outputs.
FREE_SIGN_CHANGES = 6


class Point(NamedTuple):
    W: Floats
    moments: Moments
    weights: Floats  # Of each output's cost in the objective.
    gradient: Floats
    bend: Floats  # Each output's share of the curvature, if the outputs were independent.
    unit: float  # Below one when g is so nearly linear that every gradient is small.
    residual: float  # What `tol` bounds.


def _point(
    W: Floats, moments: Moments, weights: Floats, gradient: Floats, bend: Floats, strength: float
) -> Point:
    # The plain gradient would be too lax a test where all curvature is slight, and beyond the
    # reach of rounding where it is huge, as for discrete and spiky sources.
    rounding = 1e-6 * np.abs(weights * moments.slope).max() + 1e-100  # All that a linear g has.
    unit, size = min(1.0, 10 * strength + rounding), np.abs(gradient)
    if strength > 5:
        size /= np.maximum((bend[:, None] + bend) / 10, 1)
    return Point(W, moments, weights, gradient, bend, unit, float(size.max() / unit))


class Equations(ABC):
    def __init__(self, nonlinearity: Nonlinearity, weights: Floats | float = 1.0) -> None:
        self.nonlinearity, self.weights = nonlinearity, weights

    @abstractmethod
    def evaluate(self, samples: Whitened, W: Floats, coupled: bool = False) -> Point:
        """One pass over the rows."""

    @abstractmethod
    def move(self, W: Floats, step: Floats) -> Floats:
        """Go to about W + step W, keeping the constraint."""

    @abstractmethod
    def divide(self, point: Point, gradient: Floats, curvature: Floats) -> Floats:
        """Divide by the pairwise Hessian, given output k's curvature along output l."""

    def newton(self, point: Point, gradient: Floats, excess: Floats | None = None) -> Floats:
        """`excess` is the share by which E[g_k' y_l^2] exceeds E[g_k'], where that is known."""
        curvature = point.bend[:, None]
        if excess is not None:
            curvature = curvature + (point.weights * point.moments.slope)[:, None] * excess
        return self.divide(point, gradient, curvature)

    def rise(self, start: Point, end: Point) -> float:
        """The change in the objective."""
        return float(start.weights @ (end.moments.cost - start.moments.cost))


class Orthogonal(Equations):
    """FastICA. The linear part of g cancels, so it is never computed."""

    @abstractmethod
    def orthonormalise(self, M: Floats) -> Floats: ...

    def move(self, W: Floats, step: Floats) -> Floats:
        return rotate(W, step)

    def fixed_point(self, point: Point, damping: float = 0.0) -> Floats:
        """w <- E[g(y) v] - E[g'(y)] w for every unit, then orthogonalisation."""
        update = point.moments.cross @ point.W - point.moments.slope[:, None] * point.W
        return self.orthonormalise(damping * point.W - point.weights[:, None] * update)

    def _measure(
        self, samples: Whitened, W: Floats, coupled: bool
    ) -> tuple[Moments, Floats, Floats]:
        """The moments, the weights signed to make W a minimum, and the bends."""
        moments = nonlinear_moments(samples, W, self.nonlinearity, coupled)
        tau = moments.slope - moments.cross.diagonal()
        weights = np.copysign(self.weights, tau)
        return moments, weights, weights * tau


class Symmetric(Orthogonal):
    signed: Floats | None = None
    sign_changes: Floats | int = 0

    def orthonormalise(self, M: Floats) -> Floats:
        return polar(M)

    def evaluate(self, samples: Whitened, W: Floats, coupled: bool = False) -> Point:
        moments, weights, bend = self._measure(samples, W, coupled)
        if self.signed is not None and (changed := weights != self.signed).any():
            # A nearly Gaussian output can change sign for ever, each time moving the solution.
            # So each further change needs a larger bend, in steps of about its sampling error.
            error = np.abs(weights) * min(1, 10 * bend.max()) / samples.count**0.5
            changed &= bend > (self.sign_changes - FREE_SIGN_CHANGES) * error
            self.sign_changes = self.sign_changes + changed
            weights = np.where(changed, weights, self.signed)
        self.signed = weights
        pull = weights[:, None] * moments.cross
        return _point(W, moments, weights, pull - pull.T, bend, 2 * bend.max())

    def divide(self, point: Point, gradient: Floats, curvature: Floats) -> Floats:
        return gradient / np.maximum(np.abs(curvature + curvature.T), FLOOR * point.unit)


class Ordered(Orthogonal):
    """Deflation: each unit is pulled only along the units after it."""

    def orthonormalise(self, M: Floats) -> Floats:
        return gram_schmidt(M)

    def evaluate(self, samples: Whitened, W: Floats, coupled: bool = False) -> Point:
        moments, weights, bend = self._measure(samples, W, coupled)
        pull = np.triu(weights[:, None] * moments.cross, 1)
        return _point(W, moments, weights, pull, bend, bend.max())

    def divide(self, point: Point, gradient: Floats, curvature: Floats) -> Floats:
        return gradient / np.maximum(np.abs(curvature), FLOOR * point.unit)


class Free(Equations):
    """The natural gradient's stationary points: E[g_k(y_k) y_l] = 0 for k != l.

    Outputs keep unit variance, so that a knee means the same here as in FastICA, and each g is
    brought to E[y g] = 1 instead. A knee function is divided by its E[y g]. A learned score gets
    a linear term, since it may vanish on every level of a discrete source.
    """

    def evaluate(self, samples: Whitened, W: Floats, coupled: bool = False) -> Point:
        moments = full_moments(samples, W, self.nonlinearity, coupled)
        weights, linear = self.normalisation(moments.cross.diagonal())
        gradient = weights[:, None] * moments.cross + linear[:, None] * (W @ W.T)
        gradient.flat[:: len(W) + 1] = 0
        kappa = weights * moments.slope + linear
        return _point(W, moments, weights, gradient, kappa, np.abs(kappa - 1).max())

    def normalisation(self, covariance: Floats) -> tuple[Floats, Floats]:
        """From E[y g], the w and c for which w g(y) + c y has a covariance of one with y."""
        is_learned = isinstance(self.nonlinearity, Learned)
        weights = np.ones(len(covariance)) if is_learned else 1 / np.maximum(covariance, 1e-12)
        return weights, 1 - weights * covariance

    def describe(self, marginals: Marginals) -> tuple[Statistics, Floats, Floats]:
        """The statistics of the normalised g, and the multiples of its two parts."""
        g = self.nonlinearity
        statistics = marginals.describe(g)
        weights, linear = self.normalisation(statistics.covariance + g.linear)
        linear = linear + weights * g.linear
        return statistics.transformed(weights, linear), weights, linear

    def move(self, W: Floats, step: Floats) -> Floats:
        return unit_rows(W + step @ W)

    def divide(self, point: Point, gradient: Floats, curvature: Floats) -> Floats:
        return solve_pairs(gradient, curvature, FLOOR * point.unit)

    def rise(self, start: Point, end: Point) -> float:
        log_dets = np.linalg.slogdet(np.array([start.W, end.W]))[1]
        return super().rise(start, end) + float(log_dets[0] - log_dets[1])


def solve_pairs(gradient: Floats, h: Floats, floor: float) -> Floats:
    """Divide each pair of entries by [[h_kl, 1], [1, h_lk]], raised to be positive definite."""
    smaller = (h + h.T - np.sqrt((h - h.T) ** 2 + 4)) / 2
    h = h + np.maximum(floor - smaller, 0)
    return (h.T * gradient - gradient.T) / np.maximum(h * h.T - 1, 1e-15)
