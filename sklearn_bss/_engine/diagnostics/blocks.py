"""The sampling error of an unmixing, from how its equations vary between blocks of rows."""

from typing import NamedTuple

import numpy as np

from ..data.buffers import elementwise
from ..data.products import total, weigh
from ..data.threads import fold
from ..data.tiles import Sums, add, groups
from ..solve.constraints import Constraint
from ..sources.nonlinearities import Nonlinearity

N_BLOCKS = 32  # Long enough to outlast most autocorrelation, and enough for a variance.


class Blocks(NamedTuple):
    y: np.ndarray  # (blocks, rows, outputs)
    weights: np.ndarray | None  # (blocks, rows)

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray) -> "Blocks":
        n_blocks = min(N_BLOCKS, len(y))
        shape = n_blocks, len(y) // n_blocks
        kept = weights[: shape[0] * shape[1]].reshape(shape).astype(y.dtype)
        return cls(y[: kept.size].reshape(*shape, -1), None if (kept == 1).all() else kept)


def error_variances(
    blocks: Blocks, constraint: Constraint, g: Nonlinearity, weights: np.ndarray
) -> np.ndarray:
    """The variance of source l's gain in output k, at [k, l], for a fit to these rows.

    Each block's equations are put through the inverse pairwise Hessian: a sandwich estimate.
    """
    n_blocks, n_rows, m = blocks.y.shape
    shape, scale, gain = g.kernel(), np.full(m, g.scale, blocks.y.dtype), np.full(m, g.gain)

    def moments(chosen: slice) -> Sums:
        y = blocks.y[chosen]
        counts = None if blocks.weights is None else blocks.weights[chosen].ravel()
        h, slope, _ = shape(elementwise("divide", y.reshape(-1, m), scale), counts)
        h, slope, weighted = (weigh(each, counts) for each in (h, slope, y.reshape(-1, m)))
        coupling = slope.T @ elementwise("square", y.reshape(-1, m))
        products, weighted = h.reshape(y.shape).mT @ y, weighted.reshape(y.shape)
        by_block = [products], [weighted.mT @ y], [np.ones(n_rows, y.dtype) @ weighted]
        return *by_block, total(h, None), np.einsum("bkk->k", products), coupling

    *parts, mean, own, coupling = fold(moments, groups(n_blocks, n_rows * m), add)
    n_all = n_blocks * n_rows
    mean, own = mean / n_all, (own * gain / n_all)[:, None]
    coupling = coupling * (gain / scale / n_all)[:, None]

    def squares(part: tuple[np.ndarray, ...]) -> Sums:
        products, scatter, sums = part
        cross = (products - mean[:, None] * sums[:, None]) * gain[:, None]  # With g centred.
        errors = constraint.errors(
            weights[:, None], own, coupling, cross / n_rows, scatter / n_rows
        )
        return errors.sum(axis=0), np.square(errors).sum(axis=0)

    first, second = fold(squares, list(zip(*parts)), add)
    return (second / n_blocks - (first / n_blocks) ** 2) / max(n_blocks - 1, 1)
