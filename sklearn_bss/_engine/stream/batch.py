"""One batch, as the outputs of the model so far."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Rows
from ..data.whitened import Whitened
from ..model import Model, StreamState

# A power from this many rows is right to about 10%. Smaller batches borrow from the ones before.
LOCAL_ROWS = 256
QUIET = 0.02  # Of the long-run power. A batch with less is a pause.
SILENT = 1e-3  # Of a source's long-run power. Anything fainter is taken for noise and leaks.


class Batch(NamedTuple):
    """The outputs y, about their local mean: in a dropout they would be only the running one."""

    data: Whitened
    centre: np.ndarray  # The local mean of the rows.
    scatter: np.ndarray  # E[y y']
    variance: float  # The largest, within the batch alone. One for a single row, which has none.
    local_share: float  # Of this batch in the local mean and power.
    earlier_power: np.ndarray  # Of each output, just before this batch.

    @property
    def is_audible(self) -> bool:
        return bool(self.scatter.diagonal().mean() > QUIET)

    def power(self, T: np.ndarray) -> np.ndarray:
        """The local power of the outputs T y."""
        own = np.maximum(np.vecdot(T @ self.scatter, T), 0)
        return self.local_share * own + (1 - self.local_share) * self.earlier_power

    def scale(self, T: np.ndarray) -> np.ndarray:
        """What standardises them, so that g sees each one's shape and not its loudness."""
        return np.sqrt(self.power(T) + SILENT)


def as_batch(model: Model, state: StreamState, rows: Rows, memory: float) -> Batch:
    keep = 8 * rows.n_rows * len(model.components) <= memory
    data = Whitened(rows, state.centre, model.components, "float64", keep)
    mean, covariance = data.covariance()
    share = min(rows.count / LOCAL_ROWS, 1)
    data.shift(share * mean, model.mixing)
    scatter = covariance + (1 - share) ** 2 * mean[:, None] * mean
    variance = covariance.diagonal().max() if rows.n_rows > 1 else 1.0
    return Batch(data, data.mean.values, scatter, variance, share, state.power)
