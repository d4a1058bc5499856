"""In which precision the passes run, and whether the whitened rows are kept."""

import numpy as np

from ..data.rows import Rows
from ..data.tiles import ONE_TILE
from ..data.whitened import Whitened
from ..prepare.whitening import Whitening

FLOAT32_TOL = 2e-5  # The least residual that float32 passes can vouch for.


def whitened_rows(rows: Rows, whitening: Whitening, precision: str, memory: float) -> Whitened:
    """`memory` is the most bytes that a whitened copy may take."""
    entries = rows.n_rows * whitening.n_components
    if entries <= ONE_TILE:
        return Whitened(rows, whitening.mean, whitening.leading, "float64", keep=True)
    # A copy that is no smaller than the rows would save no time.
    size = np.dtype(precision).itemsize * entries
    keep = size <= min(memory, 4 * rows.X.shape[0] * rows.n_columns)
    return Whitened(rows, whitening.mean, whitening.leading, precision, keep)
