"""From second moments to the rank, the whitening and its exact inverse."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.sparse.linalg import lobpcg

from .arrays import Constant, Floats, weigh
from .covariance import Probe, Spread, measure_spread
from .linalg import principal_axes, square_roots
from .samples import Rows, Sums, Tile, Whitened, centred

TRUNCATE_ABOVE = 2000  # With more rows and columns than this, only leading axes are computed,
TRUNCATE_RATIO = 8  # if they are this many times fewer.


class Whitening(NamedTuple):
    """Rows of `matrix` past `n_components` whiten the directions that are left out."""

    mean: Floats
    matrix: Floats  # (rank, columns)
    inverse: Floats  # (columns, rank)
    n_components: int
    deviation: Floats  # Of each column.
    log_det: float  # Of `matrix`, as a map from the span of the data.
    residual_deviation: float = 0.0  # Of each direction outside `matrix`, after truncation.

    def turned(self, turn: Floats, n_components: int) -> "Whitening":
        matrix, inverse = turn @ self.matrix, self.inverse @ turn.T
        return self._replace(matrix=matrix, inverse=inverse, n_components=n_components)


class Reduction(NamedTuple):
    """What the user asks of the whitening."""

    n_components: int | float | None = None
    rank_tol: float = 1e-6

    def is_truncated(self, n_rows: int, n_columns: int) -> bool:
        side, wanted = min(n_rows, n_columns), self.n_components
        return isinstance(wanted, int) and side > max(TRUNCATE_ABOVE, TRUNCATE_RATIO * wanted)

    def measure(self, rows: Rows, probe: Probe) -> Spread:
        is_tall = rows.n_rows >= rows.n_columns
        correlate = is_tall and not self.is_truncated(rows.n_rows, rows.n_columns)
        return measure_spread(rows, probe, correlate)

    def whiten(self, rows: Rows, spread: Spread) -> Whitening:
        if self.is_truncated(rows.n_rows, rows.n_columns):
            return _polished(rows, self._leading_axes(rows, spread))
        if spread.correlation is not None:
            values, vectors = np.linalg.eigh(spread.correlation)
        else:
            values, vectors = _wide_axes(rows, spread, self.rank_tol)
        values, vectors = self.within_rank(values, vectors, spread)
        whitening = from_axes(values, vectors, spread)
        is_noisy = len(values) < len(vectors) <= rows.n_rows and spread.rounding.max() > 1e-6
        if is_noisy:
            whitening = _trusting_precise_columns(whitening, vectors, spread)
        if is_noisy or values[-1] < 1e-6 * values[0]:
            whitening = _polished(rows, whitening)
        return self.reduce(whitening)

    def within_rank(self, values: Floats, vectors: Floats, spread: Spread) -> tuple[Floats, Floats]:
        """Judge the rank on the correlation matrix, which has no units. Largest axes first."""
        floor = max(self.rank_tol**2, 4e-16 * len(values) ** 0.5) * values[-1]
        real = values > np.maximum(floor, spread.rounding**2 @ vectors**2)
        real[-1] = True
        return values[real][::-1], vectors[:, real][:, ::-1]

    def reduce(self, whitening: Whitening) -> Whitening:
        """Put the leading principal subspace first, if less than the whole is wanted."""
        wanted, rank = self.n_components, len(whitening.matrix)
        if wanted is None or wanted >= rank:
            return whitening
        loadings = whitening.inverse / whitening.deviation.max()
        variances, turn = principal_axes(loadings)
        turn = turn * np.copysign(1.0, turn @ (_tie_breaker(len(loadings)) @ loadings))[:, None]
        if isinstance(wanted, float):
            shares = variances.cumsum() / variances.sum()
            wanted = min(int(np.searchsorted(shares, wanted, side="right")) + 1, rank)
        return whitening.turned(turn, wanted)

    def _leading_axes(self, rows: Rows, spread: Spread) -> Whitening:
        assert isinstance(self.n_components, int)
        mean, unit = Constant(spread.mean), spread.deviation.max()

        def covariance_times(block: Floats) -> Floats:
            directions = Constant(block / unit)

            def kernel(tile: Tile) -> Sums:
                x = centred(tile.values, mean)
                return (x.T @ weigh(x @ directions.like(x), tile.weights),)

            return rows.sum(kernel)[0] / (unit * rows.total_weight)

        start = np.random.default_rng(0).standard_normal((rows.n_columns, self.n_components))
        start = covariance_times(start)
        sizes, turn = np.linalg.svd(start, full_matrices=False)[1::-1]
        start = turn[:, sizes > self.rank_tol**2 * sizes[0]]
        total = np.sum((spread.deviation / unit) ** 2)
        with warnings.catch_warnings():
            # Axes inside a flat spectrum converge slowly, and any of them serves as well.
            warnings.simplefilter("ignore", UserWarning)
            values, vectors = lobpcg(
                covariance_times, start, tol=1e-4 * total / rows.n_columns, maxiter=30
            )
        vectors, sizes = vectors * _signs(vectors), np.sqrt(values) * unit
        n_left = max(np.count_nonzero(spread.deviation) - len(values), 1)
        left = max((total - values.sum()) / n_left, self.rank_tol**2 * values[0])
        return Whitening(spread.mean, (vectors / sizes).T, vectors * sizes, len(values),
                         spread.deviation, -np.log(sizes).sum(), np.sqrt(left) * unit)  # fmt: skip


def from_axes(values: Floats, vectors: Floats, spread: Spread) -> Whitening:
    """Whiten along axes of the correlation matrix."""
    deviation, roots = spread.deviation, np.sqrt(values)
    varies, vectors = deviation > 0, vectors * _signs(vectors)
    if len(values) == np.count_nonzero(varies):
        log_volume = np.log(deviation[varies]).sum()
    else:
        order, unit = np.argsort(-deviation), deviation.max()  # QR is accurate on sorted rows.
        sides = np.diagonal(np.linalg.qr(vectors[order] * (deviation[order, None] / unit), "r"))
        log_volume = np.log(np.abs(sides) + 1e-300).sum() + len(values) * np.log(unit)
    matrix = (vectors / roots).T * (varies / (deviation + ~varies))
    inverse = vectors * roots * deviation[:, None]
    log_det = -log_volume - np.log(roots).sum()
    return Whitening(spread.mean, matrix, inverse, len(values), deviation, log_det)


def symmetric_whitening(spread: Spread, smallest: float) -> Whitening | None:
    """The least change that makes nearly white data exactly white, or None if they are not."""
    if spread.correlation is None or not 0.1 < spread.deviation.max() < 10:
        return None
    covariance = spread.correlation * spread.deviation * spread.deviation[:, None]
    values = np.linalg.eigvalsh(covariance)
    if values[0] < smallest or values[-1] > 1 / smallest:
        return None
    root, inverse_root = square_roots(covariance)
    log_det = -np.log(values).sum() / 2
    return Whitening(spread.mean, inverse_root, root, len(root), spread.deviation, log_det)


def _tie_breaker(length: int) -> Floats:
    """Its product with an axis gives a sign that rounding cannot flip, even if entries tie."""
    return np.sqrt(np.arange(2.0, length + 2))


def _signs(axes: Floats) -> Floats:
    return np.copysign(1.0, _tie_breaker(len(axes)) @ axes)


def _wide_axes(rows: Rows, spread: Spread, rank_tol: float) -> tuple[Floats, Floats]:
    """The correlation matrix's axes from the smaller matrix of products between rows."""
    values, weights = rows.gather()
    x = np.subtract(values, spread.mean, dtype=float)
    x /= np.where(spread.deviation > 0, spread.deviation, np.inf)
    x *= np.sqrt(weights / rows.total_weight)[:, None]
    variances, turn = np.linalg.eigh(x @ x.T)
    real = variances > max(rank_tol**2, 1e-15) * variances[-1]
    return variances[real], x.T @ (turn[:, real] / np.sqrt(variances[real]))


def _trusting_precise_columns(whitening: Whitening, axes: Floats, spread: Spread) -> Whitening:
    """Blame what lies outside the rank on the coarsely stored columns, not on all alike."""
    outside = null_space(axes.T)
    noise = (spread.rounding[:, None] / spread.rounding.max()) ** 2 + 1e-8
    blame = noise * outside @ np.linalg.inv(outside.T @ (noise * outside))
    inverse_deviation = (spread.deviation > 0) / (spread.deviation + (spread.deviation == 0))
    correction = whitening.matrix * spread.deviation @ blame @ (outside.T * inverse_deviation)
    return whitening._replace(matrix=whitening.matrix - correction)


def _polished(rows: Rows, whitening: Whitening) -> Whitening:
    """Whiten again: forming the covariance lost as many digits as its condition number has."""
    white = Whitened(rows, whitening.mean, whitening.matrix, "float64", keep=False)
    root, inverse_root = square_roots(white.covariance()[1])
    return whitening._replace(
        matrix=inverse_root @ whitening.matrix, inverse=whitening.inverse @ root
    )
