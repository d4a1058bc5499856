"""The way from a starting matrix to a solution.

A cubic start, which has no false attractors, is freed of stuck pairs and refined on growing
samples of the rows. On the way, the nonlinearities are fitted to the outputs until the two agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..nonlinearities import Cubic, PiecewiseLinear
from .arrays import Floats
from .covariance import Probe, measure_spread
from .equations import Equations, Free, Ordered, Point, Symmetric
from .iterate import Progress, iterate
from .knees import choose_knees
from .linalg import gram_schmidt, polar, unit_rows
from .marginals import Marginals, measure_marginals
from .pairs import untangle
from .samples import Rows, Whitened
from .updates import FixedPoint, QuasiNewton, Solver
from .whitening import Whitening, symmetric_whitening

SMALL = 2**16  # Entries up to which everything runs in float64, on all the rows.
FLOAT32_TOL = 2e-5  # The least residual that float32 passes can vouch for.
MIN_SAMPLE, SAMPLE_PER_SOURCE, MAX_SAMPLE_ENTRIES = 4096, 128, 2**22
SAMPLE_GROWTH = 6
MIN_ROWS_PER_SOURCE = 5  # With fewer, a histogram says more of the fit than of the source.
START_STEPS = 50
START_TURN = 0.1
MAX_ROUNDS = 8
ROUND_STEPS = 5
ROUND_GAIN = 20
AGREED = 5
SAMPLE_TOL = 0.2


@dataclass
class Recipe:
    """An algorithm."""

    equations: Callable[[Marginals | None], Equations]  # Given None: a default, not adapted.
    solver: Callable[[], Solver]
    adapts: bool = False
    is_plain: bool = False  # No warm-up and no float32.


class Solution(NamedTuple):
    point: Point
    equations: Equations
    marginals: Marginals
    start: Marginals | None = None  # Of the FastICA start, if the recipe is adaptive.


def knee_equations(marginals: Marginals | None, kind: type[Equations] = Symmetric) -> Equations:
    """FastICA with a knee for each source."""
    if marginals is None:
        return kind(PiecewiseLinear(1.0))
    theta, weights = choose_knees(marginals)
    return kind(PiecewiseLinear(theta), weights)


def separate(
    rows: Rows,
    whitening: Whitening,
    recipe: Recipe,
    W: Floats,
    tol: float,
    progress: Progress,
    memory: float,
) -> Solution:
    """Solve from W. `memory` is the most bytes that a whitened copy of the rows may take."""
    mean, matrix = whitening.mean, whitening.matrix[: whitening.n_components]
    W = gram_schmidt(W) if recipe.is_plain and isinstance(recipe.equations(None), Ordered) else polar(W)
    solver, is_warm, start = recipe.solver(), recipe.is_plain, None
    for n_rows in [] if recipe.is_plain else _sample_sizes(rows.n_rows, len(W)):
        warm_up = partial(_warm_up, mean, matrix, recipe, solver, W, is_warm, progress.max_iter,
                          memory)  # fmt: skip
        if warmed := rows.on_sample(n_rows, warm_up):
            W, solver, is_warm, start = warmed[0], warmed[1], True, start or warmed[2]

    samples = _whitened(rows, mean, matrix, memory, exact=recipe.is_plain)
    if not is_warm:
        W, start = _start(samples, recipe, W, progress)
    elif recipe.is_plain and recipe.adapts:  # Histograms of mixtures would choose knees at random.
        equations = recipe.equations(None)
        W = _until(samples, equations, solver, equations.evaluate(samples, W), 1e-2, progress, 50).W
    is_rough = samples.precision == "float32"
    target = max(0.95 * tol, FLOAT32_TOL) if is_rough else tol
    point, equations, scale = _refine(samples, recipe, solver, W, target, progress)
    if is_rough and (point.residual > 0.95 * tol or tol < FLOAT32_TOL):
        exact = Whitened(rows, mean, matrix, "float64", keep=False)
        point = _until(exact, equations, solver, equations.evaluate(exact, point.W), tol, progress)
    return Solution(point, equations, measure_marginals(samples, point.W, scale), start)


def _whitened(rows: Rows, mean: Floats, matrix: Floats, memory: float, exact: bool) -> Whitened:
    entries = rows.n_rows * len(matrix)
    if entries <= SMALL:
        return Whitened(rows, mean, matrix, "float64", keep=True)
    if exact:
        return Whitened(rows, mean, matrix, "float64", keep=16 * len(matrix) < 8 * rows.n_columns
                        and 8 * entries <= memory)  # fmt: skip
    return Whitened(rows, mean, matrix, "float32", keep=4 * entries <= memory)


def _sample_sizes(n_rows: int, n_sources: int) -> list[int]:
    first = max(MIN_SAMPLE, SAMPLE_PER_SOURCE * n_sources)
    if n_rows * n_sources <= SMALL or n_rows < 2 * first:
        return []
    second = min(n_rows // SAMPLE_GROWTH, MAX_SAMPLE_ENTRIES // n_sources)
    return [first, second] if second > 2 * first else [max(first, second)]


def _warm_up(
    mean: Floats,
    matrix: Floats,
    recipe: Recipe,
    solver: Solver,
    W: Floats,
    is_warm: bool,
    max_iter: int,
    memory: float,
    rows: Rows,
) -> tuple[Floats, Solver, Marginals | None] | None:
    """Solve roughly on a sample of the rows, unless it is unlike the whole."""
    # The sample needs its own whitening: the equations take the covariance to be exactly I.
    samples = _whitened(rows, mean, matrix, memory, exact=False)
    root = samples.rewhiten()
    if root is None:
        return None
    progress = Progress(max_iter)
    W = unit_rows(W @ root) if is_warm and isinstance(recipe.equations(None), Free) else polar(W @ root)
    start = None
    if not is_warm:
        W, start = _start(samples, recipe, W, progress)
    point, equations, _ = _refine(
        samples, recipe, solver, W, SAMPLE_TOL / np.sqrt(samples.count), progress, rough=True
    )
    W = np.linalg.solve(root, point.W.T).T
    return (unit_rows(W) if isinstance(equations, Free) else polar(W)), solver, start


def _start(samples: Whitened, recipe: Recipe, W: Floats, progress: Progress) -> tuple[Floats, Marginals | None]:
    """A separation good enough for the recipe's own equations to take over."""
    cubic = Symmetric(Cubic())
    point = iterate(samples, cubic, FixedPoint(), cubic.evaluate(samples, W), progress,
                    _has_settled, START_STEPS)  # fmt: skip
    marginals = None
    if recipe.adapts and _can_adapt(samples) and len(W) > 1:
        point = point._replace(W=untangle(samples, point.W))
    if isinstance(recipe.equations(None), Ordered):
        # Each unit passes its error on to the later ones, so the clearest go first.
        return point.W[np.argsort(-np.abs(point.moments.slope - point.moments.cross.diagonal()))], marginals
    return point.W, marginals


def _has_settled(point: Point) -> bool:
    """Whether the next step is short, for all but nearly Gaussian pairs."""
    floor = 0.1 * point.curvature.max()
    turn = point.gradient / np.maximum(point.curvature, floor + 1e-300)
    return bool(np.vecdot(turn, turn).max() < START_TURN**2)


def _can_adapt(samples: Whitened) -> bool:
    return samples.count >= MIN_ROWS_PER_SOURCE * len(samples.whitening)


def _refine(
    samples: Whitened,
    recipe: Recipe,
    solver: Solver,
    W: Floats,
    tol: float,
    progress: Progress,
    rough: bool = False,
) -> tuple[Point, Equations, Floats | None]:
    """Alternate between fitting the nonlinearities and solving, until a refit changes little."""
    if not (recipe.adapts and _can_adapt(samples)):
        equations = recipe.equations(None)
        point = equations.evaluate(samples, W)
        return _until(samples, equations, solver, point, tol, progress), equations, None
    scale = None
    for rounds_left in reversed(range(MAX_ROUNDS)):
        marginals = measure_marginals(samples, W, scale)
        equations, scale = recipe.equations(marginals), marginals.scale
        point = equations.evaluate(samples, W)
        if point.residual < AGREED * tol or not rounds_left or progress.is_over:
            break
        target = max(tol, point.residual / ROUND_GAIN)
        W = _until(samples, equations, solver, point, target, progress, ROUND_STEPS).W
    return _until(samples, equations, solver, point, tol, progress), equations, scale


def _until(
    samples: Whitened,
    equations: Equations,
    solver: Solver,
    point: Point,
    tol: float,
    progress: Progress,
    max_steps: int | None = None,
) -> Point:
    return iterate(
        samples, equations, solver, point, progress, lambda p: p.residual < tol, max_steps
    )
