"""Douglas's analysis of cubic FastICA on infinite data."""

from itertools import count

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from .._engine.linalg import gram_schmidt, polar, unit_rows

MAX_LISTED_SOURCES = 20
_CONSTRAINTS = {"one-unit": unit_rows, "parallel": polar, "deflation": gram_schmidt}


def _checked(kurtoses: ArrayLike) -> np.ndarray:
    values = np.asarray(kurtoses, dtype=float)
    if values.ndim != 1 or not np.isfinite(values).all() or not values.any():
        raise ValueError(f"kurtoses must be a list of finite numbers, not all 0; got {kurtoses!r}.")
    return values


def mean_dynamics(
    start: ArrayLike, kurtoses: ArrayLike, n_iter: int, algorithm: str = "parallel"
) -> np.ndarray:
    """Iterate eq. 24-25, ``c <- kurtoses * c ** 3``, on the gains from sources to outputs.

    Parameters
    ----------
    start : array-like of shape (n_sources,) or (n_units, n_sources)
        The combined system: unmixing times mixing.
    kurtoses : array-like of shape (n_sources,)
        The sources' excess kurtoses.
    n_iter : int
    algorithm : {"parallel", "deflation", "one-unit"}, default="parallel"
        How the units are orthogonalised after each step. With "one-unit" they are only normalised.

    Returns
    -------
    path : ndarray of shape (n_iter + 1, \\*start.shape)
        It begins with the orthonormalised start.

    Examples
    --------
    >>> from sklearn_bss.theory import mean_dynamics
    >>> mean_dynamics([0.8, 0.6], [1, 1], 2).round(3)
    array([[0.8  , 0.6  ],
           [0.921, 0.389],
           [0.997, 0.075]])
    """
    if algorithm not in _CONSTRAINTS:
        raise ValueError(f"algorithm must be one of {list(_CONSTRAINTS)}; got {algorithm!r}.")
    constrain, kappa = _CONSTRAINTS[algorithm], _checked(kurtoses)
    C = np.atleast_2d(np.asarray(start, dtype=float))
    if C.ndim != 2 or C.shape[1] != len(kappa) or not (C * kappa).any(axis=1).all():
        raise ValueError(
            f"Each unit of start needs {len(kappa)} gains, some on a source with kurtosis."
        )
    path = [constrain(C)]
    for _ in range(n_iter):
        path.append(constrain(kappa * path[-1] ** 3))
    return np.reshape(path, (n_iter + 1, *np.shape(start)))


def stationary_points(kurtoses: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Every stationary point of one unit (Theorem 2.1), and whether it is stable (Theorem 2.2).

    There is one for each subset of the sources of nonzero kurtosis, of which there may be up to 20.

    Returns
    -------
    points : ndarray of shape (n_points, n_sources)
        The absolute gains.
    is_stable : ndarray of shape (n_points,)
        True just for the points that separate. Away from the others, errors triple at each step.
    """
    kappa = np.abs(_checked(kurtoses))
    active = np.flatnonzero(kappa)
    if len(active) > MAX_LISTED_SOURCES:
        raise ValueError(
            f"{len(active)} sources have 2**{len(active)} stationary points; the limit is "
            f"{MAX_LISTED_SOURCES} sources."
        )
    subsets = np.arange(1, 2 ** len(active))[:, None] >> np.arange(len(active)) & 1
    points = np.zeros((len(subsets), len(kappa)))
    points[:, active] = unit_rows(subsets / np.sqrt(kappa[active]))
    return points, subsets.sum(axis=1) == 1


def expected_interference(kurtoses: ArrayLike, n_iter: int) -> float:
    """One unit's interference (eq. 11) after `n_iter` steps, averaged over all starts.

    It soon falls by a factor of three, or 4.77 dB, at each step. That is a rule for the mean,
    which rare starts near a saddle drive: a typical start converges cubically.

    Examples
    --------
    >>> from sklearn_bss.theory import expected_interference
    >>> [round(expected_interference([1, 1], k), 5) for k in range(4)]
    [0.27324, 0.10347, 0.03526, 0.01179]
    """
    # From a Gaussian start z, the gains are (size * z)^p, with p = 3^k. So the interference is a
    # sum of E[(v_i / v_j)^(2p); v_j is the largest] over pairs of independent half-normal v.
    kappa, power = np.abs(_checked(kurtoses)), 3.0 ** min(n_iter, 600)
    size = (kappa / kappa.max()) ** ((1 - 1 / power) / 2)
    size = size[size > 0, None]
    log_v = np.arange(np.log(size.min()) - 12, 2.5, 0.04)
    v = np.exp(log_v) / size

    def density_of_log(v: np.ndarray) -> np.ndarray:
        return np.sqrt(2 / np.pi) * v * np.exp(-v * v / 2)

    log_t = np.arange(-25, 4, 0.05)
    t = np.exp(log_t)
    ratios, weights = np.exp(-t / (2 * power)), 0.05 * t * np.exp(-t) / (2 * power)
    below = erf(v / np.sqrt(2))
    loser = np.array([density_of_log(row[:, None] * ratios) @ weights for row in v]) / below
    winner = density_of_log(v) / below
    pairs = winner * (loser.sum(axis=0) - loser)
    return float(0.04 * pairs.sum(axis=0) @ below.prod(axis=0))


def iterations_needed(kurtoses: ArrayLike, target: float) -> int:
    """The fewest steps after which `expected_interference` is at most `target`.

    The target is a ratio of powers: 0.001 is -30 dB.
    """
    if not target > 1e-100:
        raise ValueError(f"target is a positive ratio of powers, not decibels; got {target!r}.")
    return next(k for k in count() if expected_interference(kurtoses, k) <= target)
