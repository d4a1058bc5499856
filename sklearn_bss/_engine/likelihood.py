"""A model's log-likelihood."""

import numpy as np

from .data.arrays import Array, Constant
from .data.products import centred, times, total
from .data.rows import Rows
from .data.threads import tile_threads
from .data.tiles import Sums, Tile
from .maps import RowMap
from .model import Model
from .prepare.covariance import check_finite
from .sources.density import gaussian_log_density, source_log_density


def log_likelihood(model: Model) -> RowMap:
    """log |det W| + sum_k log p_k(y_k), and a Gaussian for the directions that are left out."""
    whitening, scale, k = model.whitening, model.histograms.scale, len(model.components)
    mean, rest = Constant(whitening.mean), Constant(whitening.matrix[k:].T)
    unmixing, mixing = Constant(model.components.T / scale), Constant((model.mixing * scale).T)
    of_sources = source_log_density(model.histograms)
    noise, n_rest = float(whitening.residual_deviation), len(whitening.matrix) - k
    constant = float(whitening.log_det + np.linalg.slogdet(model.W)[1])
    if noise:
        n_rest = int(np.count_nonzero(whitening.deviation)) - k
        constant -= n_rest * float(np.log(noise))

    def of_rows(values: Array) -> Array:
        x = centred(values, mean)
        y = times(x, unmixing.like(x))
        result = of_sources(y) + constant
        if n_rest:
            white = (x - y @ mixing.like(x)) / noise if noise else x @ rest.like(x)
            result += gaussian_log_density(white, n_rest)
        return result

    return of_rows


def mean_log_likelihood(model: Model, rows: Rows) -> float:
    def kernel(tile: Tile) -> Sums:
        check_finite(tile.values)
        return (total(of_rows(tile.values), tile.weights),)

    with tile_threads():
        of_rows = log_likelihood(model)
        return float(rows.mean(kernel)[0])
