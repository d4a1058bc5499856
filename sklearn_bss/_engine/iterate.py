"""The one loop: it counts, stops, guards against overflow and reports progress."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import isfinite

from .equations import Equations, Point
from .samples import Whitened
from .updates import Solver


@dataclass
class Progress:
    """The record of a run, through all of its stages."""

    max_iter: int
    monitor: Callable[[Whitened, Equations, Point], bool] | None = None  # Returns True to stop.
    residuals: list[float] = field(default_factory=list)
    stopped: bool = False

    @property
    def is_over(self) -> bool:
        return self.stopped or len(self.residuals) >= self.max_iter


def iterate(
    samples: Whitened,
    equations: Equations,
    solver: Solver,
    point: Point,
    progress: Progress,
    is_done: Callable[[Point], bool],
    max_steps: int | None = None,
) -> Point:
    """Step from `point` until it is done, or the solver or the budget gives out."""
    for _ in range(progress.max_iter if max_steps is None else max_steps):
        if progress.is_over or is_done(point):
            break
        new = solver.step(samples, equations, point)
        if new is None or not isfinite(new.residual):
            break
        point = new
        progress.residuals.append(point.residual)
        if progress.monitor is not None and progress.monitor(samples, equations, point):
            progress.stopped = True
    return point
