"""The way from a starting matrix to a solution.

A cubic start, which has no false attractors, is freed of stuck pairs and refined on growing
samples of the rows. On the way, the nonlinearities are fitted to the outputs until the two agree.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..nonlinearities import Cubic
from .arrays import Floats
from .density import identifiable
from .equations import Equations, Ordered, Orthogonal, Point, Symmetric
from .iterate import Progress, iterate
from .linalg import polar, unit_rows
from .marginals import Marginals, measure_marginals, pause_together
from .samples import SMALL, Rows, Whitened
from .untangle import off_saddles, untangle
from .updates import Solver, SteadiedFixedPoint
from .whitening import Whitening

FLOAT32_TOL = 2e-5  # The least residual that float32 passes can vouch for.
MIN_SAMPLE, SAMPLE_PER_SOURCE, MAX_SAMPLE_ENTRIES = 4096, 128, 2**22
SAMPLE_GROWTH, SAMPLE_STEPS = 6, 150
SAMPLE_TOL = 0.3  # In standard errors of the sample's gradient.
MIN_ROWS_PER_SOURCE = 5  # With fewer, a histogram says more of the fit than of the source.
START_STEPS, START_TURN = 100, 0.1
# A round fits the nonlinearities, then takes this many steps or cuts the residual this much.
MAX_ROUNDS, ROUND_STEPS, ROUND_GAIN = 12, 6, 20
AGREED = 5  # The rounds end when a refit leaves a residual within this many times tol.


@dataclass
class Recipe:
    """An algorithm."""

    equations: Equations  # As they stand, if there is no `adapt` or too little data for it.
    solver: Solver
    adapt: Callable[[Marginals], Equations] | None = None
    is_plain: bool = False  # No warm-up and no float32.
    warm_up_solver: Solver | None = None  # For samples of the rows, if not `solver`.


class Solution(NamedTuple):
    point: Point
    equations: Equations
    marginals: Marginals
    start: Marginals | None = None  # Of the FastICA start, if the recipe adapts.


class Guess(NamedTuple):
    """What one stage hands to the next."""

    W: Floats
    solver: Solver
    start: Marginals | None = None
    is_warm: bool = False
    faint: Floats | None = None  # The outputs that a sample could not tell from Gaussian.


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
    whiten = partial(_whitened, mean, matrix, memory)
    if recipe.is_plain:
        samples = whiten(rows, exact=True)
        guess = _plain_start(samples, recipe, W, progress)
    else:
        guess = Guess(W, recipe.warm_up_solver or recipe.solver)
        for n_rows in _sample_sizes(rows.n_rows, len(W)):
            guess = rows.on_sample(
                n_rows, partial(_warm_up, whiten, recipe, guess, progress.max_iter)
            )
        samples = whiten(rows)
        guess = _start(samples, recipe, guess, progress)
        if recipe.warm_up_solver:
            guess = guess._replace(solver=recipe.solver)

    is_rough = samples.precision == "float32"
    target = max(0.95 * tol, FLOAT32_TOL) if is_rough else tol
    point, equations, marginals = _refine(samples, recipe, guess, target, progress)
    if is_rough and (point.residual > 0.95 * tol or tol < FLOAT32_TOL):
        exact = Whitened(rows, mean, matrix, "float64", keep=False)
        point = equations.evaluate(exact, point.W)
        point = iterate(exact, equations, guess.solver, point, progress, _below(tol))
    return Solution(point, equations, measure_marginals(samples, point.W, marginals), guess.start)


def _whitened(
    mean: Floats, matrix: Floats, memory: float, rows: Rows, exact: bool = False
) -> Whitened:
    entries = rows.n_rows * len(matrix)
    if entries <= SMALL:
        return Whitened(rows, mean, matrix, "float64", keep=True)
    if exact:  # A float64 copy saves time only if it is much narrower than the rows.
        keep = 2 * len(matrix) <= rows.n_columns and 8 * entries <= memory
        return Whitened(rows, mean, matrix, "float64", keep)
    return Whitened(rows, mean, matrix, "float32", keep=4 * entries <= memory)


def _sample_sizes(n_rows: int, n_sources: int) -> list[int]:
    # The rows that a random start needs grow as the square of the sources.
    first = max(MIN_SAMPLE, SAMPLE_PER_SOURCE * n_sources, n_sources**2)
    if n_rows * n_sources <= SMALL or n_rows < 3 * first:
        return []
    second = min(n_rows // SAMPLE_GROWTH, MAX_SAMPLE_ENTRIES // n_sources) // 512 * 512
    return [first, second] if second > 2 * first else [max(first, second)]


def _warm_up(
    whiten: Callable[[Rows], Whitened], recipe: Recipe, guess: Guess, max_iter: int, rows: Rows
) -> Guess:
    """Solve roughly on a sample of the rows, unless it is unlike the whole."""
    samples, progress = whiten(rows), Progress(min(max_iter, SAMPLE_STEPS))
    # The sample needs its own whitening: the equations take the covariance to be exactly I.
    root = samples.rewhiten()
    if root is None:
        return guess
    constrain = polar if isinstance(recipe.equations, Orthogonal) else unit_rows
    guess = _start(samples, recipe, guess._replace(W=constrain(guess.W @ root)), progress)
    point, _, marginals = _refine(
        samples, recipe, guess, max(SAMPLE_TOL / samples.count**0.5, FLOAT32_TOL), progress
    )
    faint = ~identifiable(marginals or measure_marginals(samples, point.W))
    return guess._replace(W=constrain(np.linalg.solve(root, point.W.T).T), faint=faint)


def _plain_start(samples: Whitened, recipe: Recipe, W: Floats, progress: Progress) -> Guess:
    equations = recipe.equations
    assert isinstance(equations, Orthogonal)
    W = equations.orthonormalise(W)
    if recipe.adapt:  # Histograms of mixtures would choose knees at random, so separate first.
        point = equations.evaluate(samples, W)
        W = iterate(samples, equations, recipe.solver, point, progress, _is_settled, START_STEPS).W
    return Guess(W, recipe.solver)


def _start(samples: Whitened, recipe: Recipe, guess: Guess, progress: Progress) -> Guess:
    """A separation good enough for the recipe's own equations to take over."""
    if guess.is_warm:
        W = guess.W.copy()
        if guess.faint is not None and guess.faint.any():  # More rows may show more in them.
            point = _cubic(samples, W[guess.faint], Progress(progress.max_iter))
            W[guess.faint] = untangle(samples, point.W, point.bend) if recipe.adapt else point.W
        return guess._replace(W=W)
    point = _cubic(samples, guess.W, progress)
    W, marginals, equations = point.W, None, recipe.equations
    if len(W) == 1 or progress.is_over:
        return Guess(W, guess.solver, is_warm=True)
    if recipe.adapt and _can_adapt(samples):
        W = untangle(samples, W, point.bend)
        marginals = measure_marginals(samples, W)
        marginals = marginals._replace(pause_together=pause_together(samples, W, marginals))
    if isinstance(equations, Ordered):
        # Each unit passes its error on to the later ones, so the most accurate go first.
        if recipe.adapt and marginals:
            equations = recipe.adapt(marginals)
        statistics = (marginals or measure_marginals(samples, W)).describe(equations.nonlinearity)
        order = np.argsort(statistics.gamma / (statistics.tau**2 + 1e-300))
        W, marginals = W[order], marginals and marginals.rearranged(order, np.ones(len(W)))
    return Guess(W, guess.solver, marginals, is_warm=True)


def _cubic(samples: Whitened, W: Floats, progress: Progress) -> Point:
    cubic, solver, W = Symmetric(Cubic()), SteadiedFixedPoint(), polar(W)
    for _ in range(2):
        point = cubic.evaluate(samples, W)
        point = iterate(samples, cubic, solver, point, progress, _is_settled, START_STEPS)
        # Steps are short beside a saddle too, and other nonlinearities can stick there.
        W = off_saddles(samples, point)
        if W is point.W or progress.is_over:
            break
    return point


def _is_settled(point: Point) -> bool:
    """Whether the next step is short, for all but nearly Gaussian pairs."""
    bend = np.maximum(point.bend, 0.1 * point.bend.max() + 1e-300)
    turn = point.gradient / (bend[:, None] + bend)
    return bool(np.vecdot(turn, turn).max() < START_TURN**2)


def _below(tol: float) -> Callable[[Point], bool]:
    return lambda point: point.residual < tol


def _can_adapt(samples: Whitened) -> bool:
    return samples.count >= MIN_ROWS_PER_SOURCE * len(samples.whitening)


def _refine(
    samples: Whitened, recipe: Recipe, guess: Guess, tol: float, progress: Progress
) -> tuple[Point, Equations, Marginals | None]:
    """Alternate between fitting the nonlinearities and solving, until a refit changes little."""
    W, solver, marginals = guess.W, guess.solver, guess.start
    equations = copy(recipe.equations)  # It remembers signs, which hold for one sample only.
    misfits: list[float] = []
    adapt = recipe.adapt if _can_adapt(samples) else None
    for rounds_left in reversed(range(MAX_ROUNDS if adapt else 1)):
        if adapt:
            marginals = measure_marginals(samples, W, marginals)
            equations = adapt(marginals)
        point = equations.evaluate(samples, W)
        # Where refits stop bringing agreement nearer, as on flat ground, any of them serves.
        misfits.append(point.residual)
        has_stalled = len(misfits) > 2 and misfits[-1] > misfits[-2] / 2
        if point.residual < AGREED * tol or has_stalled or not rounds_left or progress.is_over:
            break
        is_done = _below(max(tol, point.residual / ROUND_GAIN))
        point = iterate(samples, equations, solver, point, progress, is_done, ROUND_STEPS)
        # A refit would shift the solution by about this move times the sampling error.
        if np.abs(point.W @ W.T - W @ W.T).max() < tol * samples.count**0.5:
            break
        W = point.W
    return iterate(samples, equations, solver, point, progress, _below(tol)), equations, marginals
