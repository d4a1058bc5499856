"""The sensors' own noise, from the bands in which the sources are faintest.

A spectral model gives quiet cells the most weight. If those hold only noise, it would decorrelate
the noise and not the sources. Noise is known by being independent between the sensors, and so
correlated between the outputs.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh
from scipy.optimize import nnls

from ..prepare.whitening import Whitening
from .spectra import FLOOR

QUIET_SHARE = 0.5  # Of the frequencies.
MOST_LEVELS = 64  # Of noise. With more sensors, those of like size share one.
SIGNIFICANT = 4.0  # Chance explains one unit of chi-squared for each level.


class QuietBands(NamedTuple):
    """In white coordinates."""

    covariance: np.ndarray
    n_entries: int
    sensors: list[np.ndarray]  # For each level, the directions of its sensors, as columns.

    @classmethod
    def of(cls, spectra: np.ndarray, whitening: Whitening) -> "QuietBands":
        """`spectra` has the shape (columns, segments, frames, hop)."""
        power = np.einsum("ksfh,ksfh->h", spectra, spectra)
        quiet = spectra[..., power <= np.quantile(power, QUIET_SHARE)].reshape(len(spectra), -1)
        by_size = np.argsort(-whitening.deviation)[: np.count_nonzero(whitening.deviation)]
        groups = np.array_split(by_size, min(MOST_LEVELS, len(by_size)))
        sensors = [whitening.leading[:, each] * whitening.deviation[each[0]] for each in groups]
        return cls(quiet @ quiet.T / quiet.shape[1], quiet.shape[1], sensors)

    def noise(self, W: np.ndarray) -> np.ndarray:
        """Its covariance, by the levels that best explain the correlations between W's outputs."""
        m, covariance = len(W), self.covariance + FLOOR * np.eye(len(W))
        W = W / np.sqrt(np.vecdot(W @ covariance, W))[:, None]
        pairs = np.triu_indices(m, 1)
        effects = np.array([((W @ each) @ (W @ each).T)[pairs] for each in self.sensors]).T
        sizes = np.linalg.norm(effects, axis=0) + 1e-300
        levels = nnls(effects / sizes, (W @ self.covariance @ W.T)[pairs])[0] / sizes
        scaled = np.hstack([level**0.5 * each for level, each in zip(levels, self.sensors)])
        noise = scaled @ scaled.T

        explained = self.n_entries * np.sum((effects @ levels) ** 2)
        trust = 1 - min(SIGNIFICANT * len(levels) / (explained + 1e-300), 1) ** 2
        # Leaks correlate the outputs too. But noise cannot exceed the whole, in any direction.
        sampling = (1 + 2 * np.sqrt(m / self.n_entries)) ** 2
        return noise * trust / max(eigvalsh(noise, covariance)[-1] / sampling, 1)
