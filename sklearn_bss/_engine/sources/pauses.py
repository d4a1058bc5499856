"""Whether the outputs fall quiet on the same rows, as in pauses or in an image's sky."""

import numpy as np

from ..data.arrays import Array
from ..data.buffers import elementwise, indicator
from ..data.products import squared_lengths, total
from ..data.tiles import Sums
from ..data.whitened import Whitened
from . import grid
from .histograms import Histograms

QUIET = 0.15  # A Gaussian has 12% of its samples nearer to zero than this, and a Laplace 19%.
LEAST_QUIET, MOST_QUIET = 0.2, 0.9  # With less there is no peak; with more, only rare spikes.
TOGETHER = 0.25  # The mean correlation between two outputs' being quiet.


def pause_together(data: Whitened, W: np.ndarray, histograms: Histograms) -> bool:
    is_quiet = np.abs(grid.CENTRES) * histograms.scale[:, None] < QUIET
    if not LEAST_QUIET < np.vecdot(histograms.mass, is_quiet).mean() < MOST_QUIET:
        return False

    def kernel(y: Array, weights: Array | None) -> Sums:
        share = squared_lengths(indicator("less", elementwise("abs", y), QUIET)) / len(W)
        return total(share, weights), total(share * share, weights)

    mean, square = data.average(W, kernel)
    # The share of quiet outputs varies little between rows, if they are independent.
    correlation = ((square - mean**2) / (mean - mean**2) * len(W) - 1) / (len(W) - 1)
    return bool(correlation > TOGETHER)
