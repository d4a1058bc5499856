"""Small matrix functions, on the host in float64."""

import numpy as np


def polar(M: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal rows, (M M')^(-1/2) M."""
    values, vectors = np.linalg.eigh(M @ M.T)
    if values[0] > 1e-5 * values[-1]:
        return (vectors / np.sqrt(values)) @ (vectors.T @ M)
    left, _, right = np.linalg.svd(M, full_matrices=False)  # Slower, but it squares nothing.
    return left @ right


def principal_axes(M: np.ndarray, n_accurate: int) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values, largest first, and the right singular vectors as rows.

    At least the first `n_accurate` keep most of their digits.
    """
    values, vectors = np.linalg.eigh(M.T @ M)
    if values[-n_accurate] > 1e-10 * values[-1]:
        return values[::-1], vectors.T[::-1]
    _, sizes, right = np.linalg.svd(M, full_matrices=False)
    return sizes**2, right


def gram_schmidt(M: np.ndarray) -> np.ndarray:
    """Orthonormalise the rows in order."""
    return np.linalg.qr(M.T)[0].T


def rotate(W: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Turn W by the Cayley transform of a skew-symmetric matrix, which is orthogonal."""
    half = skew / 2
    return np.linalg.solve(np.eye(len(W)) - half, W + half @ W)


def unit_rows(M: np.ndarray) -> np.ndarray:
    return M / np.sqrt(np.vecdot(M, M))[:, None]


def square_roots(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The symmetric square root and its inverse."""
    values, vectors = np.linalg.eigh(covariance)
    roots = np.sqrt(values)
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
