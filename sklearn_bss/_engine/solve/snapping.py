"""Stop rounding errors from growing until they choose the solution.

A search among nearly equal solutions multiplies a perturbation tenfold in a dozen steps. So W is
now and then snapped to a grid that is far coarser than such errors, and far finer than its distance
from a solution. Runs that differed only by rounding then go on from the very same point.
"""

import numpy as np

from ..linalg import polar

GRID_SHARE = 1 / 32  # Of the distance from a solution.


def snapped(W: np.ndarray, distance: float) -> np.ndarray:
    spacing = 2 ** np.round(np.log2(GRID_SHARE * min(distance, 1) + 1e-100))
    return np.round(W / spacing) * spacing


def snapped_turn(W: np.ndarray, origin: np.ndarray, distance: float) -> np.ndarray:
    """For orthonormal rows that are a turn of `origin`'s, and must stay within their span."""
    return polar(snapped(W @ origin.T, distance)) @ origin
