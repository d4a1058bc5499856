"""Dependence between outputs at any lag, which shows a mixture that no matrix can undo."""

import numpy as np
from scipy import fft

from ..data.threads import fold
from ..data.tiles import Sums, add, groups

LONGEST_FRAME, SHORTEST_FRAME = 256, 8  # It sees delays of up to about half a frame.
SIGMAS = 4.0
MOST_ENTRIES = 2**20


def coherent_power(blocks: np.ndarray) -> np.ndarray:
    """The power that each output shares with the others, beyond chance.

    `blocks` has the shape (blocks, rows, outputs). The cross-spectra of the even and of the odd
    blocks are multiplied. Chance then adds nothing on average, and shows in the imaginary part.
    """
    n_blocks, n_rows, m = blocks.shape
    frame = min(LONGEST_FRAME, 2 ** int(np.log2(n_rows)))
    if frame < SHORTEST_FRAME or m == 1:
        return np.zeros(m)
    window = np.hanning(frame + 2)[1:-1, None].astype(blocks.dtype)
    n_frames = min(n_rows // frame, -(-MOST_ENTRIES // (n_blocks * frame * m)))
    window /= np.sqrt(np.sum(window**2) * frame / 2 * (n_blocks // 2) * n_frames)
    halves = np.empty((2, frame // 2 + 1, n_blocks // 2, n_frames, m), np.complex64)

    def transform(pairs: slice) -> Sums:
        for half, spectra in enumerate(halves):
            frames = blocks[half::2][pairs, : n_frames * frame].reshape(-1, n_frames, frame, m)
            spectra[:, pairs] = fft.rfft(frames * window, axis=2).transpose(2, 0, 1, 3)
        return ()

    fold(transform, groups(n_blocks // 2, n_frames * frame * m), add)
    halves = halves.reshape(2, frame // 2 + 1, -1, m)

    def in_band(band: slice) -> Sums:
        even, odd = (half[band].mT @ half[band].conj() for half in halves)
        power = (even + odd).diagonal(axis1=1, axis2=2).real / 2
        # Coherence cannot say which output leaks into which. The lesser of the two is certain.
        shared = even * odd.conj() / (np.maximum(power[:, :, None], power[:, None]) + 1e-30)
        shared[:, range(m), range(m)] = 0
        return shared.real.sum(axis=(0, 2)), np.square(shared.imag).sum(axis=(0, 2))

    shared, variance = fold(in_band, groups(frame // 2 + 1, m * m), add)
    # Hann's window makes neighbouring frequencies about twice as alike as chance.
    return np.maximum(shared - SIGMAS * np.sqrt(2 * variance), 0).astype(float)
