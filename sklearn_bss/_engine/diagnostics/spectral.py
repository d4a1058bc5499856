"""The diagnostics of sources that were told apart by their spectra, from the model's sample."""

import numpy as np

from ..data.frames import FRAMES
from ..solve.iterate import Iterate
from ..solve.problem import Problem
from ..sources.spectra import FLOOR
from ..sources.temporal import ValuesOrSpectra
from .blocks import N_BLOCKS, Blocks, block_moments, error_variances

UNLIKE = 3.0  # Times the difference between two spectra that chance gives on average.


def spectral_variances(problem: Problem, sources: ValuesOrSpectra, iterate: Iterate) -> np.ndarray:
    """The variance of source l's gain in output k, at [k, l]."""
    W, chosen, hop = iterate.W, sources.is_spectral, sources.framing.hop
    n_blocks = min(N_BLOCKS, sources.sample.shape[1])
    size = sources.sample.shape[1] // n_blocks  # In segments.
    middles = sources.sample[:, : n_blocks * size, hop // 2 : hop // 2 + FRAMES * hop]
    y = np.tensordot(middles, W, (0, 1)).reshape(n_blocks, -1, len(W))
    moments = block_moments(Blocks(y, None), sources.nonlinearity)

    kernel = sources.kernel(W)
    for block, cross in enumerate(moments.cross):
        spectra = np.tensordot(W, sources.sample_spectra[:, block * size : (block + 1) * size], 1)
        cross[chosen] = kernel(spectra, np.full(size, 1 / size))[0]
    moments.own[chosen] = iterate.moments.cross.diagonal()[chosen]
    moments.coupling[chosen] = iterate.moments.slope[chosen]
    variances = error_variances(moments, problem.constraint, iterate.weights)
    return variances * min(n_blocks * y.shape[1] / problem.data.rows.n_rows, 1)


def differ_in_spectrum(sources: ValuesOrSpectra, W: np.ndarray) -> np.ndarray:
    """For each pair of outputs, whether the fit has seen their bands' levels differ."""
    logs = np.log(sources.sample_powers(W) + FLOOR)
    m, n_segments, _ = logs.shape
    errors = logs.var(axis=1, ddof=1).mean(axis=1) / n_segments
    levels = np.atleast_2d(np.cov(logs.mean(axis=1)))
    difference = levels.diagonal() + levels.diagonal()[:, None] - 2 * levels
    # The fit seeks out differences, and finds more by chance among more outputs.
    chance = (errors + errors[:, None]) * (1 + np.sqrt(m * _interdependence(logs))) ** 2
    return (difference > UNLIKE * chance) & (sources.is_spectral | sources.is_spectral[:, None])


def _interdependence(logs: np.ndarray) -> float:
    """One over the number of bands that vary independently. A window's leakage ties many together.

    That is the mean squared cosine between the changes from one segment to the next.
    """
    changes = np.diff(logs[:, :N_BLOCKS], axis=1)[:, ::2]
    changes /= np.linalg.norm(changes, axis=2, keepdims=True) + 1e-300
    pairs = np.triu_indices(changes.shape[1], 1)
    return float(np.mean((changes @ changes.mT)[:, *pairs] ** 2))
