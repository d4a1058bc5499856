"""Each source's histogram, from which its nonlinearity and its density are chosen."""

from typing import NamedTuple

import numpy as np

from ..nonlinearities import Nonlinearity
from . import grid
from .arrays import Array, Constant, Floats, count, namespace, weigh
from .samples import Sums, Whitened

# Each step makes the bins four times finer, for sources whose variance lies in a few samples.
ZOOM, MAX_ZOOMS = 4.0, 5


class Marginals(NamedTuple):
    mass: Floats  # (sources, BINS); each row sums to one.
    scale: Floats  # Of each source's grid.
    fourth: Floats  # E[y^4]
    n_samples: float

    def rearranged(self, order: Floats, signs: Floats) -> "Marginals":
        mass = self.mass[order]
        mass = np.where(signs[:, None] < 0, mass[:, ::-1], mass)
        return Marginals(mass, self.scale[order], self.fourth[order], self.n_samples)

    def describe(self, nonlinearity: Nonlinearity) -> tuple[Floats, Floats, Floats]:
        """E[y g], E[g'] and Var(g) for each source."""
        mass, y = self.mass.T, grid.CENTRES[:, None] * self.scale
        g, at_edges = nonlinearity.g(y), nonlinearity.g(grid.EDGES[:, None] * self.scale)
        slope = (mass * np.diff(at_edges, axis=0) / grid.WIDTHS[:, None]).sum(axis=0) / self.scale
        y, g = y - (mass * y).sum(axis=0), g - (mass * g).sum(axis=0)
        # Binning changes the variance a little. The regression of g on y is not fooled by that.
        covariance = (mass * y * g).sum(axis=0) / np.maximum((mass * y * y).sum(axis=0), 1e-12)
        unexplained = (mass * (g - covariance * y) ** 2).sum(axis=0)
        return covariance, slope, unexplained + covariance**2


def measure_on_grid(samples: Whitened, W: Floats, scale: Floats) -> Marginals:
    origin = Constant(grid.origins(len(W))[:, None])

    def kernel(t: Array, weights: Array | None) -> Sums:
        mass = count(grid.bin_index(t, origin.like(t)), weights, t.shape[0] * grid.BINS)
        t *= t
        return mass, namespace(t).vecdot(weigh(t, weights), t)

    mass, fourth = samples.average(W / scale[:, None], kernel)
    return Marginals(mass.reshape(len(W), grid.BINS), scale, fourth * scale**4, samples.count)


def measure_marginals(samples: Whitened, W: Floats, scale: Floats | None = None) -> Marginals:
    """Histograms on grids that suit the sources. `scale` is a guess that can save a pass."""
    scale = np.full(len(W), grid.USUAL_SCALE) if scale is None else scale
    for _ in range(3):
        marginals = measure_on_grid(samples, W, scale)
        mean_size = marginals.mass @ np.abs(grid.CENTRES) * scale  # 0.8 for a Gaussian.
        zooms = np.floor(np.log(1.4 / mean_size) / np.log(ZOOM)).clip(0, MAX_ZOOMS)
        scale = grid.USUAL_SCALE / ZOOM**zooms
        if (scale == marginals.scale).all():
            break
    return marginals
