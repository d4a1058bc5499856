"""The solvers. Each is a `step` from one point to the next, or None when it can go no further."""

from collections import deque
from typing import Protocol

import numpy as np

from ..nonlinearities import Learned
from .arrays import Floats
from .equations import Equations, Orthogonal, Point
from .samples import Whitened

MEMORY = 12
MAX_TURN = 0.5  # The longest move of any row in one step, in radians.
MAX_HALVINGS = 12


class Solver(Protocol):
    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point | None: ...


class FixedPoint:
    """FastICA's plain iteration."""

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point:
        assert isinstance(equations, Orthogonal)
        return equations.evaluate(samples, equations.fixed_point(point))


class DampedDeflation:
    """The QR iteration with a step length for each unit.

    Deflation has no joint objective to search along. A unit that overshoots slows down, and one
    that keeps its direction speeds up.
    """

    def __init__(self) -> None:
        self.length: Floats | float = 1.0

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point:
        assert isinstance(equations, Orthogonal)
        turn = np.triu(-equations.newton(point, point.gradient)) @ point.W
        length = np.minimum(self.length, MAX_TURN / (np.linalg.norm(turn, axis=1) + 1e-300))
        W = equations.orthonormalise(point.W + length[:, None] * turn)
        W *= np.copysign(1.0, np.vecdot(W, point.W))[:, None]
        new = equations.evaluate(samples, W)
        next_turn = np.triu(-equations.newton(new, new.gradient)) @ W
        left = np.vecdot(next_turn, turn) / (np.vecdot(turn, turn) + 1e-300)
        self.length = np.clip(length / (1 - left.clip(-1, 0.3)), 0.02, 8)
        return new


def _descend(
    samples: Whitened, equations: Equations, point: Point, step: Floats
) -> tuple[Point, float] | None:
    """Halve the step until it lowers the objective. Return the point and the share taken."""
    noise = 8 * np.finfo(samples.precision).eps * (1 + np.abs(point.weights * point.moments.cost).sum())
    for halvings in range(MAX_HALVINGS):
        share = 0.5**halvings
        new = equations.evaluate(samples, equations.move(point.W, share * step))
        rise = equations.rise(point, new)
        if abs(rise) < noise:  # Lost in rounding; but the trapezoid rule is exact on a parabola.
            rise = float(np.vdot(point.gradient + new.gradient, step))
        if rise < 0:
            return new, share
    return None


class ScaledNaturalGradient:
    """Douglas and Gupta's update, W <- c [W + mu (I - G / d) W], with d = sum |G| / m.

    Keeping the outputs at unit variance takes the place of the factor c.
    """

    def __init__(self, mu: float) -> None:
        self.mu = mu

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point | None:
        step = natural_gradient_step(equations, point, self.mu)
        found = _descend(samples, equations, point, step)
        if found is None:
            return None
        self.mu *= found[1]
        return found[0]


def natural_gradient_step(equations: Equations, point: Point, mu: float) -> Floats:
    gradient = point.gradient
    if isinstance(equations.nonlinearity, Learned):
        # Learned slopes differ a thousandfold between sources; no one step size suits them all.
        gradient = gradient / np.maximum(point.curvature, 1)
    d = 1 + np.abs(gradient).sum() / len(gradient)
    return -mu / d * gradient / (1 + mu * (1 - 1 / d))


class QuasiNewton:
    """L-BFGS on the relative gradient, preconditioned by the pairwise Hessian."""

    def __init__(self) -> None:
        self.memory: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point | None:
        step = limited(self._direction(equations, point))
        found = _descend(samples, equations, point, step)
        if found is None:
            if not self.memory:
                return None
            self.memory.clear()
            return self.step(samples, equations, point)
        new, share = found
        step, change = share * step, new.gradient - point.gradient
        bend = np.vdot(step, change)
        if bend > 0 and (new.weights * point.weights).min() > 0:
            self.memory.append((step, change, 1 / bend))
        return new

    def _direction(self, equations: Equations, point: Point) -> Floats:
        direction, shares = -point.gradient, []
        for step, change, inverse_bend in reversed(self.memory):
            shares.append(inverse_bend * np.vdot(step, direction))
            direction -= shares[-1] * change
        direction = equations.newton(point, direction)
        for (step, change, inverse_bend), share in zip(self.memory, reversed(shares)):
            direction += (share - inverse_bend * np.vdot(change, direction)) * step
        return direction


def limited(step: Floats) -> Floats:
    longest = np.sqrt(np.vecdot(step, step).max())
    return step if longest <= MAX_TURN else step * (MAX_TURN / longest)
