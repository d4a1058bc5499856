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
SLOW = 0.3  # A step that leaves more of the residual than this shows that outputs are dependent.
COUPLING_PERIOD = 4


class Solver(Protocol):
    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point | None: ...


class FixedPoint:
    """FastICA's plain iteration."""

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point:
        assert isinstance(equations, Orthogonal)
        return equations.evaluate(samples, equations.fixed_point(point))


class SteadiedFixedPoint:
    """The plain iteration, damped once it loses ground. On few rows it is otherwise chaotic."""

    damping = 0.0

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point:
        assert isinstance(equations, Orthogonal)
        new = equations.evaluate(samples, equations.fixed_point(point, self.damping))
        if new.bend.sum() < point.bend.sum():
            self.damping += point.bend.mean() / 2
        return new


class DampedDeflation:
    """The QR iteration with a step length for each unit.

    Deflation has no joint objective to search along. A unit that overshoots slows down, and one
    that keeps its direction speeds up.
    """

    length: Floats | float = 1.0

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point:
        assert isinstance(equations, Orthogonal)
        turn = -equations.newton(point, point.gradient) @ point.W
        length = np.minimum(self.length, MAX_TURN / (np.linalg.norm(turn, axis=1) + 1e-300))
        W = equations.orthonormalise(point.W + length[:, None] * turn)
        W *= np.copysign(1.0, np.vecdot(W, point.W))[:, None]
        new = equations.evaluate(samples, W)
        next_turn = -equations.newton(new, new.gradient) @ W
        left = np.vecdot(next_turn, turn) / (np.vecdot(turn, turn) + 1e-300)
        self.length = np.clip(length / (1 - left.clip(-1, 0.3)), 0.02, 8)
        return new


class ScaledNaturalGradient:
    """Douglas and Gupta's update, with the step size halved whenever it proves too long."""

    def __init__(self, mu: float) -> None:
        self.mu = mu

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point | None:
        step = natural_gradient_step(equations, point.gradient, point.bend, self.mu)
        found = _descend(samples, equations, point, step)
        if found is None:
            return None
        self.mu *= found[1]
        return found[0]


def natural_gradient_step(
    equations: Equations, gradient: Floats, kappa: Floats, mu: float
) -> Floats:
    """W <- c [W + mu (I - G / d) W], with G = I + gradient and d = sum |G| / m.

    Keeping the outputs at unit variance takes the place of the factor c.
    """
    if isinstance(equations.nonlinearity, Learned):
        # Learned slopes differ a hundredfold between sources; no one step size suits them all.
        gradient = gradient / np.maximum(kappa, 1)[:, None]
    d = 1 + np.abs(gradient).sum() / len(gradient)
    return -mu / d * gradient / (1 + mu * (1 - 1 / d))


class QuasiNewton:
    """L-BFGS on the relative gradient, preconditioned by the pairwise Hessian."""

    def __init__(self) -> None:
        self.memory: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        self.excess: Floats | None = None
        self.slow_steps = 0

    def step(self, samples: Whitened, equations: Equations, point: Point) -> Point | None:
        step = limited(self._direction(equations, point))
        coupled = self.slow_steps % COUPLING_PERIOD == 1
        found = _descend(samples, equations, point, step, coupled)
        if found is None:
            if not self.memory:
                return None
            self.memory.clear()
            return self.step(samples, equations, point)
        new, share = found
        self.slow_steps += coupled or new.residual > SLOW * point.residual
        if new.moments.coupling is not None:
            slope = new.moments.slope[:, None]
            self.excess = np.maximum(
                (new.moments.coupling - slope) * slope / (slope**2 + 1e-30), -1
            )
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
        direction = equations.newton(point, direction, self.excess)
        for (step, change, inverse_bend), share in zip(self.memory, reversed(shares)):
            direction += (share - inverse_bend * np.vdot(change, direction)) * step
        return direction


def _descend(
    samples: Whitened, equations: Equations, point: Point, step: Floats, coupled: bool = False
) -> tuple[Point, float] | None:
    """Halve the step until it lowers the objective. Return the point and the share taken."""
    size = point.unit + np.abs(point.weights) @ np.abs(point.moments.cost)
    noise = size * (1e-6 if samples.precision == "float32" else 1e-14)
    for halvings in range(MAX_HALVINGS):
        share = 0.5**halvings
        new = equations.evaluate(samples, equations.move(point.W, share * step), coupled)
        rise = equations.rise(point, new)
        if abs(rise) < noise:  # Lost in rounding; but the trapezoid rule is exact on a parabola.
            rise = float(np.vdot(point.gradient + new.gradient, step))
        if rise < 0:
            return new, share
    return None


def limited(step: Floats) -> Floats:
    longest = np.vecdot(step, step).max() ** 0.5
    return step if longest <= MAX_TURN else step * (MAX_TURN / longest)
