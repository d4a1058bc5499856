"""Measures of separation, with and without a known mixing matrix."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.utils import check_array

__all__ = [
    "amari_error",
    "interference",
    "match_components",
    "mutual_information_reduction",
    "row_interference",
]


def _combined(unmixing: ArrayLike, mixing: ArrayLike | None) -> np.ndarray:
    C = check_array(unmixing, dtype=float, input_name="unmixing")
    if mixing is not None:
        C = C @ check_array(mixing, dtype=float, input_name="mixing")
    if not C.any(axis=1).all():
        raise ValueError("An output receives no source: unmixing @ mixing has a row of zeros.")
    return np.abs(C) / np.abs(C).max()


def _excess(C: np.ndarray) -> float:
    """Sum over the rows of all that lies beside the largest entry, relative to it."""
    ordered = np.sort(C, axis=1)
    return float((ordered[:, :-1].sum(axis=1) / ordered[:, -1]).sum())


def _both_ways(C: np.ndarray) -> float:
    if C.shape[0] != C.shape[1]:
        raise ValueError(
            f"There must be as many outputs as sources; got {C.shape}. row_interference takes any."
        )
    if not C.any(axis=0).all():
        return np.inf  # A source reaches no output.
    return (_excess(C) + _excess(C.T)) / (2 * len(C))


def interference(unmixing: ArrayLike, mixing: ArrayLike | None = None) -> float:
    """Average inter-channel interference: eq. 13 of Chao and Douglas.

    It is a ratio of powers, so ``10 * log10`` of it is in decibels. The sources should have equal
    variances.

    Parameters
    ----------
    unmixing : array-like of shape (n_sources, n_features)
        An estimator's ``components_``; or, without `mixing`, the combined matrix.
    mixing : array-like of shape (n_features, n_sources), optional
        The true mixing matrix.

    Examples
    --------
    >>> from sklearn_bss.metrics import interference
    >>> round(interference([[1, 0.1], [0.1, -1]]), 6)
    0.01
    """
    return _both_ways(_combined(unmixing, mixing) ** 2)


def row_interference(unmixing: ArrayLike, mixing: ArrayLike | None = None) -> float:
    """Inter-channel interference summed over the outputs: eq. 11 of Douglas.

    The arguments are those of `interference`, with any number of outputs.
    """
    return _excess(_combined(unmixing, mixing) ** 2)


def amari_error(unmixing: ArrayLike, mixing: ArrayLike | None = None) -> float:
    """The Amari error, from 0 for a perfect separation to ``n_sources - 1``.

    The arguments are those of `interference`. Bach and Jordan report 100 times this.
    """
    return _both_ways(_combined(unmixing, mixing))


def _entropy_bits(x: np.ndarray) -> float:
    """By Vasicek's spacings, of order sqrt(n), which adapt to any scale and tail."""
    x, order = np.sort(x), round(len(x) ** 0.5)
    ranks = np.arange(len(x))
    low, high = np.maximum(ranks - order, 0), np.minimum(ranks + order, len(x) - 1)
    gaps = np.diff(x)
    if not gaps.any():
        raise ValueError("Entropy is not defined for a constant column. Drop it.")
    # A run of ties stands for values rounded to one step.
    spacing = np.maximum(x[high] - x[low], gaps[gaps > 0].min())
    return float(np.log2(spacing * len(x) / (high - low)).mean())


def mutual_information_reduction(unmixing: ArrayLike, X: ArrayLike) -> float:
    """The mutual information that a square unmixing removes, in bits per sample.

    It is ``log2 |det W| + sum h(x_i) - sum h(y_i)``, and needs no ground truth. Higher is better.

    Parameters
    ----------
    unmixing : array-like of shape (n_features, n_features)
        An estimator's ``components_``.
    X : array-like of shape (n_samples, n_features)
        The mixtures.
    """
    W, data = check_array(unmixing, dtype=float), check_array(X, dtype=float, ensure_min_samples=4)
    if W.shape != (data.shape[1],) * 2:
        raise ValueError(
            f"unmixing must be square, with X's {data.shape[1]} columns; got {W.shape}. "
            "To compare reduced fits, reduce X first."
        )
    before, after = sum(map(_entropy_bits, data.T)), sum(map(_entropy_bits, W @ data.T))
    return float(np.linalg.slogdet(W)[1] / np.log(2) + before - after)


def match_components(reference: ArrayLike, other: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Pair the sources of two fits, one to one, by their correlation.

    Parameters
    ----------
    reference : array-like of shape (n_samples, n_reference)
    other : array-like of shape (n_samples, n_other)
        Two fits' sources on the same rows. `other` has at least as many columns.

    Returns
    -------
    order : ndarray of shape (n_reference,)
    correlation : ndarray of shape (n_reference,)
        ``other[:, order] * np.sign(correlation)`` lines up with `reference`.
    """
    first, second = (check_array(S, dtype=float, ensure_min_samples=2) for S in (reference, other))
    if len(first) != len(second) or first.shape[1] > second.shape[1]:
        raise ValueError(
            "other must have the rows of reference and at least as many columns; got shapes "
            f"{first.shape} and {second.shape}."
        )
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    sizes = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    correlation = first.T @ second / np.where(sizes > 0, sizes, 1)
    rows, order = linear_sum_assignment(np.abs(correlation), maximize=True)
    return order, correlation[rows, order]
