"""One step of the natural gradient on a batch, with running moments and histograms."""

from typing import NamedTuple

import numpy as np

from ..nonlinearities import Nonlinearity
from .arrays import Floats, total, weigh
from .covariance import Probe, Spread, raw_moments, spread_from
from .equations import Free
from .linalg import polar, unit_rows
from .marginals import Marginals, measure_on_grid
from .samples import Rows, Whitened
from .updates import limited, natural_gradient_step
from .whitening import Reduction, Whitening, from_axes

FULL_BATCH, FULL_BATCH_PER_SOURCE = 100, 10  # A smaller batch takes a smaller share of mu.
STREAM_FLOOR = 0.05  # Of the curvature: no line search guards these steps.


class Running(NamedTuple):
    whitening: Whitening
    W: Floats
    marginals: Marginals


def update(
    state: Running,
    rows: Rows,
    resolution: Floats,
    nonlinearity: Nonlinearity,
    mu: float | None,
    share: float,
    reduction: Reduction,
) -> tuple[Running, float]:
    """Learn from a batch that is `share` of all the weight so far. Also return the residual.

    Without `mu`, the Newton step is scaled by that share, which averages all batches equally.
    With it, the step is constant, and the statistics forget at the rate that W does.
    """
    whitening, W, marginals = state
    k = len(W)
    if mu is not None:
        mu *= min(rows.effective_count / max(FULL_BATCH, FULL_BATCH_PER_SOURCE * k), 1)
        share = max(share, min(mu, 1) / 2)
    spread = _merged(whitening, rows, resolution, share)

    precision = "float32" if rows.n_rows * k > 2**12 else "float64"
    samples = Whitened(rows, whitening.mean, whitening.matrix[:k], precision, keep=True)
    batch = measure_on_grid(samples, W, marginals.scale)
    # Early histograms are blurred by early errors, so they fade faster than their share.
    fresh = share if mu is not None else 1 - (1 - share) ** 2
    marginals = Marginals(
        marginals.mass + fresh * (batch.mass - marginals.mass),
        marginals.scale,
        marginals.fourth + fresh * (batch.fourth - marginals.fourth),
        1 / ((1 - fresh) ** 2 / marginals.n_samples + fresh**2 / batch.n_samples),
    )

    equations = Free(nonlinearity)
    point = equations.evaluate_batch(samples, W, *marginals.describe(nonlinearity)[:2])
    if mu is None:
        step = -share * equations.newton(point._replace(unit=STREAM_FLOOR * 100), point.gradient)
    else:
        step = natural_gradient_step(equations, point, mu)
    unmixing = (W + limited(step) @ W) @ whitening.matrix[:k]

    fresh_whitening = from_axes(*reduction.within_rank(*np.linalg.eigh(spread.correlation), spread), spread)
    return Running(*_express(unmixing, fresh_whitening, k < len(whitening.matrix) and reduction.n_components is not None, reduction), marginals), point.residual


def _merged(whitening: Whitening, rows: Rows, resolution: Floats, share: float) -> Spread:
    """The moments of everything so far, in units of the earlier deviations."""
    unit = np.where(whitening.deviation > 0, whitening.deviation, np.abs(whitening.mean) + (whitening.mean == 0))
    first, second, _ = raw_moments(rows, Probe(whitening.mean, 0 * unit, resolution), unit, True)
    loadings, shift = whitening.inverse / unit[:, None], share * first
    covariance = (1 - share) * loadings @ loadings.T + share * second - shift[:, None] * shift
    deviation = np.sqrt(np.maximum(covariance.diagonal(), 0))
    spread = spread_from(whitening.mean + shift * unit, deviation * unit, resolution)
    inverse = (spread.deviation > 0) / (deviation + 1e-300)
    return spread._replace(correlation=covariance * inverse * inverse[:, None])


def _express(unmixing: Floats, whitening: Whitening, follows_axes: bool, reduction: Reduction) -> tuple[Whitening, Floats]:
    """Write an unmixing of raw rows as W times the leading rows of a turned whitening."""
    k, rank = len(unmixing), len(whitening.matrix)
    if rank < k:
        raise ValueError(
            "This batch would lower the rank below n_components_: it dwarfs the earlier rows in "
            "some direction, or a source has fallen silent. Check its units, or call fit anew."
        )
    if follows_axes:
        whitening = reduction._replace(n_components=k).reduce(whitening)
    elif rank > k:
        turn = np.linalg.svd(unmixing @ whitening.inverse)[2]
        whitening = whitening._replace(
            matrix=turn @ whitening.matrix, inverse=whitening.inverse @ turn.T, n_components=k
        )
    return whitening, unit_rows(unmixing @ whitening.inverse[:, :k])
