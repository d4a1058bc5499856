"""In which precision the passes run.

A search among nearly equal solutions amplifies a perturbation about ten thousand times, so in
float32 the rounding would choose the components. Only the last steps into a firm solution use it.
"""

import numpy as np

from ..data.rows import Rows
from ..data.tiles import ONE_TILE
from ..data.whitened import Whitened
from ..prepare.whitening import Whitening
from .loop import Goal, Progress, run
from .problem import Problem, Solver
from .refine import Solution, refine
from .start import Start

FLOAT32_TOL = 2e-5  # The least residual that float32 passes can vouch for.
MARGIN = 0.95  # Of tol, for the error of a residual in float32.


def whitened_rows(rows: Rows, whitening: Whitening, precision: str, memory: float) -> Whitened:
    """`memory` is the most bytes that a whitened copy may take."""
    entries = rows.n_rows * whitening.n_components
    if entries <= ONE_TILE:
        return Whitened(rows, whitening.mean, whitening.leading, "float64", keep=True)
    # A copy that is no smaller than the rows would save no time.
    size = np.dtype(precision).itemsize * entries
    keep = size <= min(memory, 4 * rows.X.shape[0] * rows.n_columns)
    return Whitened(rows, whitening.mean, whitening.leading, precision, keep)


def solve_to(
    tol: float, problem: Problem, solver: Solver, start: Start, progress: Progress
) -> Solution:
    """Refine until `tol` holds in float64, whatever the precision of the rows."""
    data = problem.data
    if data.precision == "float64":
        return refine(problem, solver, start, Goal(tol, tol), progress)
    rough_tol = max(MARGIN * tol, FLOAT32_TOL)
    rough = refine(problem, solver, start, Goal(rough_tol, rough_tol), progress)
    if rough.iterate.residual < MARGIN * tol and tol >= FLOAT32_TOL:
        return rough
    exact = Whitened(data.rows, data.mean.values, data.matrix, "float64", keep=False)
    problem = rough.problem._replace(data=exact)
    first = problem.evaluate(rough.iterate.W)
    iterate, state = run(problem, solver, first, progress, Goal(tol, tol), rough.state)
    return rough._replace(iterate=iterate, state=state)
