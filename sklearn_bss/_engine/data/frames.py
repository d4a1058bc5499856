"""Overlapping frames of consecutive rows, and their short-time spectra."""

from typing import NamedTuple

import numpy as np
from scipy import fft

FRAMES = 4  # In a segment.


class Framing(NamedTuple):
    """A *frame* has 2 `hop` rows. A *segment* is `FRAMES` frames, each half over the last.

    Segments lie within *stretches*: (n, 2) spans of positions whose rows follow on in time.
    """

    hop: int

    @property
    def length(self) -> int:
        """The rows in a segment."""
        return (FRAMES + 1) * self.hop

    def starts(self, stretches: np.ndarray) -> np.ndarray:
        """The first position of each segment, so that the frames about fill each stretch."""
        first, stop = stretches[np.diff(stretches)[:, 0] >= self.length].T
        counts = np.rint((stop - first - self.hop) / (FRAMES * self.hop)).astype(int)
        steps = (stop - first - self.length) / np.maximum(counts - 1, 1)
        places = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.repeat(first, counts) + np.rint(places * np.repeat(steps, counts)).astype(int)

    def positions(self, starts: np.ndarray) -> np.ndarray:
        return (starts[:, None] + np.arange(self.length)).ravel()

    def spectra(self, series: np.ndarray) -> np.ndarray:
        """From shape (..., rows) to (..., frames, hop), for any whole number of hops.

        This is the modified discrete cosine transform (Princen and Bradley 1986). It is real and
        orthonormal, so a mixture is the same mixture in it, and a likelihood the same likelihood.
        """
        half = self.hop // 2
        hops = series.reshape(*series.shape[:-1], -1, self.hop)
        window = np.sin(np.pi * (np.arange(self.hop) + 0.5) / (2 * self.hop)).astype(series.dtype)
        rising, falling = hops[..., :-1, :] * window, hops[..., 1:, :] * -window[::-1]
        folded = np.empty(rising.shape, series.dtype)
        np.add(falling[..., half - 1 :: -1], falling[..., half:], out=folded[..., :half])
        np.subtract(rising[..., :half], rising[..., : half - 1 : -1], out=folded[..., half:])
        return fft.dct(folded, 4, norm="ortho", overwrite_x=True)
