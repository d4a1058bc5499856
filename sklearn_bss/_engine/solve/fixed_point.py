"""FastICA's fixed-point iteration (Hyvarinen and Oja 1997)."""

import numpy as np

from .iterate import Iterate
from .problem import Problem


def _next_iterate(problem: Problem, iterate: Iterate, damping: float) -> Iterate:
    """w <- E[g(y) z] - E[g'(y)] w for every unit, then orthogonalisation."""
    W, moments = iterate.W, iterate.moments
    update = moments.cross @ W - moments.slope[:, None] * W
    M: np.ndarray = damping * W - iterate.weights[:, None] * update
    return problem.evaluate(problem.constraint.project(M))


class FixedPoint:
    """The plain iteration. It has no state."""

    def init(self) -> None:
        return None

    def step(self, problem: Problem, iterate: Iterate, state: None) -> tuple[Iterate, None]:
        return _next_iterate(problem, iterate, 0.0), None


class DampedFixedPoint:
    """The iteration, damped once it loses ground. On few rows it is otherwise chaotic."""

    def init(self) -> float:
        return 0.0

    def step(self, problem: Problem, iterate: Iterate, damping: float) -> tuple[Iterate, float]:
        new = _next_iterate(problem, iterate, damping)
        if new.curvature.sum() < iterate.curvature.sum():
            damping += iterate.curvature.mean() / 2
        return new, damping
