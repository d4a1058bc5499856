"""Which axes hold signal, and which only the rounding of the stored values.

Size alone cannot tell: a real source may be a million times weaker than another. But rounding has
a size that follows from the storage. Where filtering has hidden that, it still has no structure.
"""

from functools import partial

import numpy as np

from ..data.rows import LocalRows, Rows
from .axes import Axes
from .covariance import Covariance
from .rounding import SINGLE, grid_steps

# Arithmetic before storage, such as a recursive filter, adds to the rounding of the last digit.
DOUBLE_FLOOR, SINGLE_FLOOR = 1e-10, 8 * SINGLE
FINE_GRID = 8  # Steps in a standard deviation. Coarser values, such as counts, are exact.
# Where the grid is hidden, rounding lies this far below all else, and below this share of a
# column's deviation, which is the noise of a recording with 12 bits.
GAP, FAINT = 20.0, 5e-4
FLOATING = 1e-5  # The rounding of five significant digits.
# A kurtosis has the standard error sqrt(24 / N). So many rows show a source's; more add little.
FEWEST_ROWS, FEWEST_PER_AXIS, SAMPLE_ENTRIES = 2400, 100, 2**21
BLOCKS, SIGMAS = 32, 4.0


def within_rank(rows: Rows, covariance: Covariance, axes: Axes, rank_tol: float | None) -> Axes:
    """With a `rank_tol`, only it and the columns' dtypes decide."""
    noise = covariance.resolution * np.abs(covariance.mean)  # The last digit, beside an offset.
    floor = rank_tol
    if floor is None:
        floor = SINGLE_FLOOR if covariance.resolution.max() >= SINGLE else DOUBLE_FLOOR
        if axes.sizes[-1] < 0.5 / FINE_GRID:
            steps = grid_steps(rows)
            noise = np.maximum(noise, steps * (FINE_GRID * steps < covariance.deviation))
    # No rounding error exceeds half a step.
    bound = np.sqrt((noise / 2 * covariance.inverse_deviation) ** 2 @ axes.vectors**2)
    is_real = axes.sizes > np.maximum(max(floor, 1e-14) * axes.sizes[0], bound)
    is_real[0] = True
    axes = axes.only(is_real)
    return _above_hidden_rounding(rows, covariance, axes) if rank_tol is None else axes


def _above_hidden_rounding(rows: Rows, covariance: Covariance, axes: Axes) -> Axes:
    sizes = axes.sizes
    fewest_rows = max(FEWEST_ROWS, FEWEST_PER_AXIS * len(sizes))
    n_sampled = max(fewest_rows, SAMPLE_ENTRIES // rows.n_columns)
    for gap in np.flatnonzero((sizes[:-1] > GAP * sizes[1:]) & (sizes[1:] < FAINT))[::-1] + 1:
        # A reference and interpolated channels take away only a few of the dimensions.
        can_tell = 2 * gap >= len(axes.sizes) and rows.count >= fewest_rows
        if not can_tell and sizes[gap] > SINGLE_FLOOR:
            break
        if rows.on_sample(n_sampled, partial(_has_structure, covariance, axes, gap)):
            break
        axes = axes.only(slice(gap))
    return axes


def _has_structure(covariance: Covariance, axes: Axes, gap: int, rows: LocalRows) -> bool:
    """Whether the axes below the gap behave as no rounding does.

    For n white mixtures z, the matrix E[(|z|^2 - n - 2) z z'] has the sources' kurtoses as its
    eigenvalues (Cardoso 1989). It has no entry between axes that are independent.
    """
    values, weights = rows.gather()
    x = (values - covariance.mean) * covariance.inverse_deviation
    z = x @ (axes.vectors / axes.sizes)
    strong, faint = z[:, :gap], z[:, gap:]
    strong_power, faint_power = (np.vecdot(part, part)[:, None] for part in (strong, faint))

    # Rounding is as often up as down, whatever the signal.
    excess = strong_power - np.average(strong_power[:, 0], weights=weights)
    dependence, variance = _mean_product(faint * excess, strong, weights)
    if np.sum(dependence**2) > (2 + SIGMAS**2 / dependence.size) * variance.sum():
        return True
    # Nor does its size depend on the signal's, except that floating point's grows with it.
    growth, variance = _mean_product(_centred_log(faint_power), _centred_log(strong_power), weights)
    sigmas = growth.item() / variance.item() ** 0.5
    if sigmas > SIGMAS - 1 and axes.sizes[gap] < FLOATING:
        return False
    if abs(sigmas) > SIGMAS:
        return True
    # A sum of uniform errors has a kurtosis from -1 to 0.
    fourth, variance = _mean_product(faint * (faint_power - faint.shape[1] - 2), faint, weights)
    kurtoses, error = np.linalg.eigvalsh(fourth), np.sqrt(variance.sum() / len(fourth))
    return bool(kurtoses[0] < -1 or kurtoses[-1] > min(SIGMAS * error, 1))


def _centred_log(power: np.ndarray) -> np.ndarray:
    log = np.log1p(power)
    return log - log.mean()


def _mean_product(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """E[first second'], and each entry's variance, from blocks that outlast autocorrelation."""
    n_blocks = min(BLOCKS, len(first))
    blocks = zip(*(np.array_split(each, n_blocks) for each in (first * weights[:, None], second)))
    shares = np.array([a.T @ b for a, b in blocks]) / len(first)
    return shares.sum(axis=0), n_blocks * shares.var(axis=0, ddof=1)
