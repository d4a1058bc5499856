"""Rows as the sources of the bulk see them."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Array, to_host
from ..data.rows import LocalRows
from ..data.tiles import Sums, Tile
from ..data.whitened import Whitened
from ..prepare.whitening import Whitening
from ..solve.cubic import cubic_start
from ..solve.loop import Progress
from ..solve.start import first_matrix
from ..sources.gaussianity import is_gaussian
from ..sources.histograms import measure_histograms
from .bulk import bulk_limit

LEAK = 12.0  # N times the cube's leak from a heavy-tailed source is about 3, and seldom this.


class Outputs(NamedTuple):
    """A rough separation of the bulk."""

    whitening: Whitening
    W: np.ndarray
    is_gaussian: np.ndarray
    has_tails: np.ndarray  # A light-tailed source, such as a sinusoid, makes no far row.
    leak: float  # The share of a source's power that may go to the other outputs.
    radius: float = 1.0  # Of the bulk, in the outputs' standard deviations.

    def of_rows(self, values: Array) -> np.ndarray:
        return self.of_changes(to_host(values) - self.whitening.mean)

    def of_changes(self, x: np.ndarray) -> np.ndarray:
        """The outputs in radii; and after them, what a reduction leaves out.

        A far row out there would displace the weakest component. So that is the unit, unless the
        ordinary remainder is larger than all the components together.
        """
        z = x @ self.whitening.leading.T
        if not self.whitening.is_reduced:
            return z @ self.W.T / self.radius
        k, unit = len(self.W), self.whitening.deviation.max()
        axes = self.whitening.inverse[:, :k] / unit
        variances = np.vecdot(axes.T, axes.T)
        remainder = np.sum((self.whitening.deviation / unit) ** 2) - variances.sum()
        outside = (x / unit - z @ axes.T) / max(variances.min(), remainder / k) ** 0.5
        return np.hstack([z @ self.W.T, outside]) / self.radius


def separate_bulk(whitening: Whitening, sample: LocalRows) -> Outputs:
    """The cube serves: every source that reaches far has a kurtosis."""
    k = whitening.n_components
    data = Whitened(sample, whitening.mean, whitening.leading, "float64", keep=True)
    root = data.rewhiten(whitening.inverse[:, :k])
    W = cubic_start(data, first_matrix(None, 0, whitening), Progress(max_iter=100))[0]
    histograms = measure_histograms(data, W)
    gaussian = is_gaussian(histograms)
    if root is not None:
        W = np.linalg.solve(root, W.T).T
    outputs = Outputs(
        whitening, W, gaussian, gaussian | (histograms.fourth > 3), LEAK * k / sample.count
    )

    def lengths(tile: Tile) -> Sums:
        y = outputs.of_rows(tile.values)
        weights = np.ones(len(y)) if tile.weights is None else to_host(tile.weights)
        return [np.vecdot(y, y)], [weights]

    squares, weights = map(np.concatenate, sample.sum(lengths))
    return outputs._replace(radius=max(bulk_limit(squares, weights) ** 0.5, 1))
