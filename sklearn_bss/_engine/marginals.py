"""Each source's histogram, from which its nonlinearity and its density are chosen."""

from typing import NamedTuple

import numpy as np

from ..nonlinearities import Nonlinearity
from . import grid
from .arrays import Array, Constant, Floats, namespace, total
from .asymptotics import Statistics
from .samples import Sums, Whitened

SIZES = np.abs(grid.CENTRES)
# Finer bins for sources whose variance lies in a few samples, by their mean absolute value.
ZOOMED_SCALES = grid.USUAL_SCALE / 4.0 ** np.arange(5, -1, -1)
ZOOM_BELOW = 0.35 / 4.0 ** np.arange(4, -1, -1)
QUIET = 0.15


class Marginals(NamedTuple):
    mass: Floats  # (sources, BINS); each row sums to one.
    scale: Floats  # Of each source's grid.
    fourth: Floats  # E[y^4]
    n_samples: float
    pause_together: bool = False  # See `pause_together`.

    def rearranged(self, order: Floats, signs: Floats) -> "Marginals":
        mass = self.mass[order]
        mass = np.where(signs[:, None] < 0, mass[:, ::-1], mass)
        return self._replace(mass=mass, scale=self.scale[order], fourth=self.fourth[order])

    def with_noise(self, deviation: float) -> "Marginals":
        """Smoother histograms, whose scores have fewer false minima."""
        return self._replace(mass=self.mass @ grid.noise(deviation))

    def describe(self, nonlinearity: Nonlinearity) -> Statistics:
        """The statistics of g without its linear part."""
        mass, y = self.mass.T, grid.CENTRES[:, None] * self.scale
        at_edges = nonlinearity._nonlinear_part(grid.EDGES[:, None] * self.scale)
        rises = (at_edges[1:] - at_edges[:-1]) / grid.WIDTHS[:, None]
        g = (at_edges[1:] + at_edges[:-1]) / 2

        def mean(values: Floats) -> Floats:
            return np.einsum("bk,bk->k", mass, values)

        y, g = y - mean(y), g - mean(g)
        # Binning changes the variance a little. The regression of g on y is not fooled by that.
        covariance = mean(y * g) / np.maximum(mean(y * y), 1e-12)
        return Statistics(covariance, mean(rises) / self.scale, mean((g - covariance * y) ** 2))


def measure_on_grid(samples: Whitened, W: Floats, scale: Floats) -> Marginals:
    origin = Constant(grid.origins(len(W)))

    def kernel(t: Array, weights: Array | None) -> Sums:
        mass = grid.histograms(t, weights, origin)
        t *= t
        t *= t
        return mass, total(t, weights)

    mass, fourth = samples.average(W / scale[:, None], kernel)
    return Marginals(mass, scale, fourth * scale**4, samples.count)


def measure_marginals(samples: Whitened, W: Floats, earlier: Marginals | None = None) -> Marginals:
    """Histograms on grids that suit the sources. Earlier ones can save a pass."""
    scale = np.full(len(W), grid.USUAL_SCALE) if earlier is None else earlier.scale
    for _ in range(3):
        marginals = measure_on_grid(samples, W, scale)
        mean_size = marginals.mass @ SIZES * scale  # 0.8 for a Gaussian.
        scale = ZOOMED_SCALES[np.searchsorted(ZOOM_BELOW, mean_size)]
        if (scale == marginals.scale).all():
            break
    return marginals._replace(pause_together=earlier is not None and earlier.pause_together)


def pause_together(samples: Whitened, W: Floats, marginals: Marginals) -> bool:
    """Whether the outputs fall quiet on the same rows, as in pauses or in an image's sky.

    Every histogram then has a sharp peak that comes from rows with nothing to separate. A
    nonlinearity fitted to that peak only adds noise on the other rows.
    """
    quiet_mass = np.vecdot(marginals.mass, SIZES * marginals.scale[:, None] < QUIET)
    if not 0.2 < quiet_mass.mean() < 0.9:
        return False

    def kernel(y: Array, weights: Array | None) -> Sums:
        xp = namespace(y)
        share = xp.mean(xp.astype(xp.abs(y) < QUIET, y.dtype), axis=1, keepdims=True)
        return total(share, weights), total(share * share, weights)

    (mean,), (square,) = samples.average(W, kernel)
    # The share of quiet outputs varies little between rows, if they are independent.
    correlation = ((square - mean**2) / (mean - mean**2) * len(W) - 1) / (len(W) - 1)
    return bool(correlation > 0.25)
