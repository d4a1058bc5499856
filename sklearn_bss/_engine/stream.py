"""One step of the natural gradient on a batch, with running moments and histograms."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats
from .covariance import Spread, raw_moments, spread_from
from .density import identifiable
from .equations import Free, solve_pairs
from .linalg import polar, unit_rows
from .marginals import Marginals, measure_on_grid
from .moments import nonlinear_moments
from .samples import Rows, Whitened
from .updates import limited, natural_gradient_step
from .whitening import Reduction, Whitening, from_axes

FULL_BATCH, FULL_BATCH_PER_SOURCE = 100, 10  # A smaller batch takes a smaller share of mu.
WINDOW_PER_SOURCE, SEARCH_WINDOWS = 64, 50
SEARCH_NOISE = 0.5
MAX_SKEW = 3.0  # The root mean square of W's inverse singular values.
FLOOR = 0.15  # Of the curvature, in sources per row: about what noise alone would show.


class Running(NamedTuple):
    whitening: Whitening
    W: Floats
    marginals: Marginals


def search_window(marginals: Marginals) -> float:
    """Zero after a first fit that can be trusted; else the rows to average while searching on."""
    window = WINDOW_PER_SOURCE * len(marginals.mass)
    if marginals.n_samples > 4 * window or identifiable(marginals).all():
        return 0.0
    return max(window, marginals.n_samples)


class Rates(NamedTuple):
    """How far one batch moves each part of the model."""

    mu: float | None  # None for a Newton step.
    newton: float
    moments: float
    histograms: float
    searched: float = np.inf  # The share of the search that has gone by.

    def guiding(self, marginals: Marginals) -> Marginals:
        """The histograms to fit nonlinearities to: smooth at first, to avoid false minima."""
        noise = round(SEARCH_NOISE * max(1 - self.searched, 0), 1)
        return marginals.with_noise(noise) if noise else marginals

    @classmethod
    def of(cls, mu: float | None, n_rows: float, share: float, window: float, k: int) -> "Rates":
        """For a batch that is `share` of all the weight so far."""
        if mu is not None:
            mu = min(mu, 1) * min(n_rows / max(FULL_BATCH, FULL_BATCH_PER_SOURCE * k), 1)
            forgetting = max(share, mu / 2)  # The statistics must keep up with W.
            return cls(mu, 0.0, forgetting, forgetting)
        # Steps of one over the count average all rows equally, but never leave a bad start. So
        # the count is held at the window for a while.
        count = n_rows / share
        newton = min(n_rows / (min(count, window) + max(count - SEARCH_WINDOWS * window, 0)), 1)
        searched = count / (SEARCH_WINDOWS * window) if window else np.inf
        # Early errors blurred the early histograms, so they fade faster.
        return cls(None, newton, share, 1 - (1 - newton) ** 2, searched)


def update(
    state: Running,
    rows: Rows,
    equations: Free,
    rates: Rates,
    reduction: Reduction,
    resolution: Floats,
) -> tuple[Running, float]:
    """Learn from one batch. Also return the largest entry of its relative gradient."""
    whitening, W, marginals = state
    spread = _merged_spread(whitening, rows, resolution, rates.moments)
    matrix = whitening.matrix[: len(W)]
    precision = "float32" if rows.n_rows * len(W) > 2**12 else "float64"
    samples = Whitened(rows, whitening.mean, matrix, precision, keep=True)
    marginals = _merged_marginals(
        marginals, measure_on_grid(samples, W, marginals.scale), rates.histograms
    )

    gradient, kappa = _gradient(samples, W, equations, marginals)
    if rates.mu is None:
        step = -rates.newton * solve_pairs(
            gradient, kappa[:, None], FLOOR * len(W) / marginals.n_samples
        )
        # No line search guards the step, and a nearly Gaussian output would leap.
        step /= np.maximum(np.sqrt(np.vecdot(step, step)) / rates.newton**0.5, 1)[:, None]
    else:
        step = natural_gradient_step(equations, gradient, kappa, rates.mu)
    unmixing = (W + limited(step) @ W) @ matrix

    assert spread.correlation is not None
    renewed = from_axes(*reduction.within_rank(*np.linalg.eigh(spread.correlation), spread), spread)
    if reduction.n_components is None or len(W) == len(whitening.matrix):
        renewed = _turned_to(renewed, unmixing)
    else:
        renewed = reduction._replace(n_components=len(W)).reduce(renewed)
    if renewed.n_components < len(W):
        raise ValueError(
            "This batch would lower the rank below n_components_: it dwarfs the earlier rows in "
            "some direction, or a source has fallen silent. Check its units, or call fit anew."
        )
    W = unit_rows(unmixing @ renewed.inverse[:, : len(W)])
    # Outputs that are not yet separated could otherwise drift onto one another.
    if rates.searched < 1 or np.linalg.norm(np.linalg.inv(W)) > MAX_SKEW * len(W) ** 0.5:
        W = polar(W)
    return Running(renewed, W, marginals), float(np.abs(gradient).max())


def _gradient(
    samples: Whitened, W: Floats, equations: Free, marginals: Marginals
) -> tuple[Floats, Floats]:
    """The batch's relative gradient, and E[g'] over the stream: a batch may be a single row."""
    statistics, weights, linear = equations.describe(marginals)
    mean, scatter = samples.covariance()  # A batch is not white, so the linear part counts.
    gradient = weights[:, None] * nonlinear_moments(samples, W, equations.nonlinearity).cross
    gradient += linear[:, None] * (W @ (scatter + mean[:, None] * mean) @ W.T)
    np.fill_diagonal(gradient, 0)
    return gradient, statistics.slope


def _merged_marginals(old: Marginals, new: Marginals, share: float) -> Marginals:
    return old._replace(
        mass=old.mass + share * (new.mass - old.mass),
        fourth=old.fourth + share * (new.fourth - old.fourth),
        n_samples=1 / ((1 - share) ** 2 / old.n_samples + share**2 / new.n_samples),
    )


def _merged_spread(whitening: Whitening, rows: Rows, resolution: Floats, share: float) -> Spread:
    mean, deviation = whitening.mean, whitening.deviation
    unit = np.where(deviation > 0, deviation, np.abs(mean) + (mean == 0))
    first, second = raw_moments(rows, mean, unit, True)
    loadings, shift = whitening.inverse / unit[:, None], share * first
    covariance = (1 - share) * (loadings @ loadings.T) + share * second - shift[:, None] * shift
    relative = np.sqrt(np.maximum(covariance.diagonal(), 0))
    spread = spread_from(mean + shift * unit, relative * unit, resolution)
    inverse = (spread.deviation > 0) / (relative + 1e-300)
    return spread._replace(correlation=covariance * inverse * inverse[:, None])


def _turned_to(whitening: Whitening, unmixing: Floats) -> Whitening:
    """Put first the directions that the unmixing reads, if the rank has outgrown them."""
    if len(whitening.matrix) <= len(unmixing):
        return whitening
    return whitening.turned(np.linalg.svd(unmixing @ whitening.inverse)[2], len(unmixing))
