"""The bulk of the rows, and how far a row is from it."""

from typing import NamedTuple

import numpy as np

from ..data.products import squared_lengths
from ..data.rows import LocalRows
from ..data.whitened import outputs_on_host
from ..prepare.whitening import Whitening

BULK = 0.85  # The share of the rows that is trusted. It allows for 10% of faults and their edges.
# In radii of the bulk. A Laplace source seldom takes a row beyond the first; at the second, one
# row in a thousand outweighs such a source's whole fourth moment.
UNUSUAL, FAR = 1.5, 3.0
MAX_STEPS, SETTLED = 30, 0.5  # The steps end when no variance falls to this share in one.
LEAST_VARIANCE = 1e-12  # Of the whole's, in a direction that the bulk does not use.
DISPLACING = 0.1  # With less, far rows make nine tenths of a principal component.


class Bulk(NamedTuple):
    """The rows x with |(x - centre) @ matrix.T| <= 1."""

    centre: np.ndarray
    matrix: np.ndarray
    radius: float  # In its own standard deviations.
    may_hide_others: bool  # Whether far rows have kept some direction out of sight.


def find_bulk(whitening: Whitening, sample: LocalRows) -> Bulk:
    """Concentration steps (Rousseeuw and Van Driessen 1999): whiten on the nearest rows, again."""
    z, weights = outputs_on_host(sample, whitening.mean, whitening.leading, "float64")
    ridge = LEAST_VARIANCE * np.eye(z.shape[1])
    squares, variances = np.vecdot(z, z), np.ones(z.shape[1])
    for _ in range(MAX_STEPS):
        shares = weights * (squares <= bulk_limit(squares, weights))
        shares /= shares.sum()
        x = z - (centre := shares @ z)
        earlier, (variances, axes) = variances, np.linalg.eigh(x.T * shares @ x + ridge)
        turn = axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE))
        squares = squared_lengths(x @ turn)
        if (variances > SETTLED * earlier).all():
            break
    radius = max(bulk_limit(squares, weights) ** 0.5, 1)
    centre = whitening.mean + whitening.inverse[:, : len(turn)] @ centre
    matrix = turn.T @ whitening.leading / radius
    # They do so if they swamp the digits, or if they make most of a principal component.
    is_swamped = variances[0] < (DISPLACING if whitening.is_reduced else 10 * LEAST_VARIANCE)
    return Bulk(centre, matrix, radius, is_swamped)


def bulk_limit(values: np.ndarray, weights: np.ndarray) -> float:
    """The weighted quantile below which the bulk lies. Ties, to rounding, stay together."""
    order = values.argsort()
    cumulative = weights[order].cumsum()
    last = order[np.searchsorted(cumulative, BULK * (1 - 1e-9) * cumulative[-1])]
    return float(values[last]) * (1 + 1e-9)
