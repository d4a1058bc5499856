"""A source described by its short-time spectrum.

A *cell* is a few neighbouring frequencies, a *band*, in the frames of one segment. Its entries are
taken to be a generalised Gaussian vector. With the cell's mean power Q, each costs
(Q / level)^beta / (2 beta). So beta = 1 is a stationary Gaussian process, whose variance is the
band's level; and as beta falls, each cell has more of a variance of its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, polygamma

from ..data.frames import FRAMES
from ..data.tiles import Sums

BAND = 2  # Frequencies. `cell_powers` adds them in pairs.
CELL = BAND * FRAMES  # Entries. With fewer, a cell's power would too often be near zero by chance.
FLOOR = 1e-6  # Of a source's mean power. Digital silence would otherwise weigh without bound.
NOISE_MARGIN = 3.0  # Cells within this many times the sensors' noise all weigh about the same.
LEAST_SIGNAL = 0.05  # Of an output's weighted power. No more than the rest is put down to noise.


class Spectra(NamedTuple):
    """Each field has a row for each source."""

    log_levels: np.ndarray  # (sources, bands)
    band_weights: np.ndarray  # (sources, bands)
    beta: np.ndarray
    floor: np.ndarray  # Is added to each cell's power,
    noise_share: np.ndarray  # and this multiple of the output's sensor noise is taken off.

    def only(self, chosen: np.ndarray) -> "Spectra":
        return Spectra(*(field[chosen] for field in self))


def cell_powers(spectra: np.ndarray) -> np.ndarray:
    """From shape (outputs, segments, frames, hop) to (outputs, segments, bands)."""
    power = np.einsum("ksfh,ksfh->ksh", spectra, spectra)
    return np.add(power[..., ::2], power[..., 1::2], dtype=float) / CELL


def entropies(powers: np.ndarray) -> np.ndarray:
    """Of each output, in nats a row, if log Q is normal in each band and directions are uniform.

    Each band's level is a parameter, for which Akaike's nat is paid.
    """
    logs, n_segments = np.log(CELL * (powers + FLOOR)), powers.shape[1]
    of_log_radius = np.log(2 * np.pi * np.e * _variance_in_bands(logs) / 4) / 2
    of_direction = np.log(2) + CELL / 2 * np.log(np.pi) - gammaln(CELL / 2)
    return (of_log_radius + of_direction + 0.5 / n_segments) / CELL + logs.mean(axis=(1, 2)) / 2


def _variance_in_bands(logs: np.ndarray) -> np.ndarray:
    """A steady tone has none, but is no more certain than a Gaussian process for that."""
    return np.maximum(logs.var(axis=1, ddof=1).mean(axis=1), polygamma(1, CELL / 2))


def fit_spectra(powers: np.ndarray, noise: np.ndarray) -> Spectra:
    """`noise` is the power of the sensors' noise in each output."""
    floor = FLOOR + NOISE_MARGIN * noise
    Q = powers + floor[:, None, None]
    logs = np.log(Q)
    beta = polygamma(1, CELL / 2) / _variance_in_bands(logs)  # Var(log Q) goes as 1 / beta.
    log_levels = np.log(np.exp(beta[:, None, None] * logs).mean(axis=1)) / beta[:, None]
    band_weights = np.maximum(1 - noise.sum() / powers.mean(axis=1).sum(axis=0), 0) ** 3
    band_weights = np.tile(band_weights / band_weights.mean(), (len(noise), 1))
    _, gains, slopes = (each * band_weights[:, None] for each in _cell_terms(log_levels, beta, powers, Q))
    # By Stein's lemma, Gaussian noise biases the gradient by its covariance times the mean slope.
    most = (1 - LEAST_SIGNAL) * (gains * powers).mean(axis=(1, 2)) / (noise + 1e-300)
    share = np.minimum(slopes.mean(axis=(1, 2)), most) / gains.mean(axis=(1, 2))
    return Spectra(log_levels, band_weights, beta, floor + share * noise, share)


def _cell_terms(
    log_levels: np.ndarray, beta: np.ndarray, powers: np.ndarray, Q: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's cost; its gain, for which g(y) = gain y; and the mean of g' in it."""
    beta = beta[:, None, None]
    relative = np.exp(beta * (np.log(Q) - log_levels[:, None]))
    gains = relative / Q
    return (
        relative / (2 * beta),
        gains,
        gains * (1 - 2 * (1 - beta) / CELL * np.fmin(powers / Q, 1)),
    )


def spectral_sums(
    model: Spectra, chosen: np.ndarray, noise: np.ndarray, spectra: np.ndarray, weights: np.ndarray
) -> Sums:
    """E[g_k y_l], E[g_k' y_l^2] and E[G_k] for the `chosen` outputs k, summed over segments.

    `noise` is the covariance of the sensors' noise in the outputs. Its part is taken out of each.
    """
    powers, own_noise = cell_powers(spectra), noise.diagonal()
    floor = model.floor - model.noise_share * own_noise[chosen]
    share, floor = model.noise_share * (floor > FLOOR / 2), np.maximum(floor, FLOOR / 2)
    own = powers[chosen]
    terms = _cell_terms(model.log_levels, model.beta, own, own + floor[:, None, None])
    costs, gains, slopes = (term * (weights[:, None] / own.shape[2] * model.band_weights[:, None]) for term in terms)

    entry_gains = np.repeat((gains / CELL).astype(spectra.dtype), BAND, axis=2)
    scores = (spectra if chosen.all() else spectra[chosen]) * entry_gains[:, :, None]
    cross = _products(scores, spectra) - (share * gains.sum(axis=(1, 2)))[:, None] * noise[chosen]
    coupling = _products(slopes, powers - own_noise[:, None, None])
    return cross, coupling, costs.sum(axis=(1, 2))


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.reshape(len(first), -1) @ second.reshape(len(second), -1).T
