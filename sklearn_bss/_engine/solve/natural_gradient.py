"""The scaled natural gradient of Douglas and Gupta (2007)."""

from typing import NamedTuple

import numpy as np

from .iterate import Iterate, by_pairs
from .line_search import descend
from .problem import Problem


class ScaledNaturalGradient(NamedTuple):
    """The state is the step size, which is halved whenever it proves too long."""

    mu: float

    def init(self) -> float:
        return self.mu

    def step(self, problem: Problem, iterate: Iterate, mu: float) -> tuple[Iterate, float] | None:
        gradient = iterate.gradient / problem.sources.step_scale(by_pairs(iterate.curvature))
        found = descend(problem, iterate, scaled_step(gradient, mu))
        return None if found is None else (found[0], mu * found[1])


def scaled_step(gradient: np.ndarray, mu: float) -> np.ndarray:
    """The relative step of W <- c [W + mu (I - G / d) W], with G = I + gradient, d = sum |G| / m.

    Keeping the outputs at unit variance takes the place of the factor c.
    """
    d = 1 + np.abs(gradient).sum() / len(gradient)
    return -mu / d * gradient / (1 + mu * (1 - 1 / d))
