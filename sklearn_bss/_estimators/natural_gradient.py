"""The natural gradient estimator."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._engine import asymptotics
from .._engine.arrays import Floats
from .._engine.equations import Free
from .._engine.knees import choose_knees, choose_slopes, huber_statistics
from .._engine.learned_score import learn_scores
from .._engine.marginals import Marginals
from .._engine.route import MIN_ROWS_PER_SOURCE, Recipe, Solution
from .._engine.samples import Rows
from .._engine.stream import Rates, Running, search_window, update
from .._engine.threads import tile_threads
from .._engine.updates import QuasiNewton, ScaledNaturalGradient
from ..nonlinearities import Learned, Nonlinearity, PiecewiseLinear
from .base import BaseICA, warn_if_linear
from .demixer import model_attributes, placed
from .inputs import as_rows
from .parameters import AUTO, COMMON, MODERATE, POSITIVE, SLOPE, SLOPE_PAIR, Valid
from .preparation import checked_batch, warn
from .shared_docs import with_shared_docs

MAX_STREAM_COLUMNS = 4096
CURVE_LENGTH = 1000  # A stream keeps only its latest residuals.
STALE = 0.25  # Nonlinearities are refitted once this share of the histograms is newer than they.


def one_knee(theta: Any, a: Any, marginals: Marginals) -> PiecewiseLinear:
    """Eq. 1 for each source, with whatever the user left open chosen from its histogram."""
    is_fixed = not isinstance(a, str) and np.ndim(a) == 0
    if isinstance(theta, str):
        theta = choose_knees(marginals, sign=1 - a if is_fixed else 0)[0]
    theta = np.full(len(marginals.mass), theta, dtype=float)
    if is_fixed:
        return PiecewiseLinear(theta, np.full(len(theta), a, dtype=float))
    huber = huber_statistics(marginals, theta)
    slopes = choose_slopes(huber) if isinstance(a, str) else np.where(huber.tau > 0, *a)
    return PiecewiseLinear(theta, slopes)


def adapted_equations(theta: Any, a: Any, marginals: Marginals) -> Free:
    if isinstance(theta, str) and isinstance(a, str) and not marginals.pause_together:
        return Free(learn_scores(marginals))
    return Free(one_knee(theta, a, marginals))


@with_shared_docs
class AdaptiveNaturalGradientICA(BaseICA):
    """The natural gradient, with a piecewise-linear nonlinearity fitted to each source.

    It starts from FastICA and then drops the constraint that the sources be exactly uncorrelated.
    With default settings it learns each source's score function, and is the most accurate of the
    three.

    Parameters
    ----------
    %(n_components)s
    theta : "auto" or float, default="auto"
        The knee, on unit-variance outputs. "auto" chooses it for each source.
    a : "auto", float or pair of float, default="auto"
        The slope beyond the knee. A pair ``(a_minus, a_plus)`` is switched for each source by
        Chao and Douglas's stability rule, one number serves all sources, and "auto" chooses it for
        each. With `theta` and `a` both "auto", each source gets a learned score with many knees.
    mu : "auto" or float, default="auto"
        A number is the first step size of the scaled natural gradient, halved whenever a step
        fails to lower the objective. "auto" takes quasi-Newton steps to the same solutions. In
        `partial_fit`, a number is a constant step that tracks a changing mixture.
    %(parameters)s

    Attributes
    ----------
    theta_ : ndarray of shape (n_components,)
        Each source's knee; for a learned score, the best single one.
    a_ : ndarray of shape (n_components,)
        The outer slope that goes with that knee.
    %(attributes)s

    Examples
    --------
    >>> from sklearn_bss import AdaptiveNaturalGradientICA
    >>> from sklearn_bss.datasets import make_mixture
    >>> from sklearn_bss.metrics import interference
    >>> X, S, A = make_mixture(5000, random_state=0)
    >>> interference(AdaptiveNaturalGradientICA().fit(X).components_, A) < 0.001
    True
    """

    _valid: ClassVar[dict[str, Valid]] = COMMON | {
        "theta": AUTO | MODERATE,
        "a": AUTO | SLOPE | SLOPE_PAIR,
        "mu": AUTO | POSITIVE,
    }

    theta_: Floats
    a_: Floats
    _pauses: bool
    _search_window: float
    _staleness: float  # The share of the histograms that is newer than the nonlinearities.

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        theta: str | float = "auto",
        a: str | float | tuple[float, float] = "auto",
        mu: str | float = "auto",
        whiten: str | bool = "unit-variance",
        rank_tol: float = 1e-6,
        max_iter: int = 500,
        tol: float = 1e-4,
        w_init: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.theta = theta
        self.a = a
        self.mu = mu
        self.whiten = whiten
        self.rank_tol = rank_tol
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.random_state = random_state

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one batch of a stream, in constant memory.

        The first batch is given to `fit`, and fixes the number, order and sign of the components.
        Later batches may be a single row. A batch that is refused leaves the model as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        self._check_parameters()
        rows = as_rows(self._read(X, "partial_fit"), sample_weight)
        if self._residual_deviation or self.n_features_in_ > MAX_STREAM_COLUMNS:
            raise ValueError(
                "partial_fit keeps a full covariance matrix, so it cannot follow a truncated "
                f"reduction or take more than {MAX_STREAM_COLUMNS} features. Reduce X first, for "
                "example with IncrementalPCA."
            )
        with tile_threads():
            attributes = self._on_host()._after_batch(rows)
        self.__dict__.update(placed(attributes, self.mean_))
        return self

    def _after_batch(self, rows: Rows) -> dict[str, Any]:
        whitening, W = self._parts()
        weight = float(rows.total_weight * rows.weight_unit)
        mu = None if isinstance(self.mu, str) else self.mu
        share = weight / (self._total_weight + weight)
        rates = Rates.of(mu, rows.effective_count, share, self._search_window, len(W))
        before = Running(whitening, W, self._marginals()._replace(pause_together=self._pauses))
        after, residual = update(
            before,
            checked_batch(rows, whitening, self._resolution),
            Free(self.nonlinearity_),
            rates,
            self._reduction(),
            self._resolution,
        )
        rank = len(after.whitening.matrix)
        if rank > len(whitening.matrix) and self._reduction().n_components is None:
            warn(
                f"The rank of the stream has grown to {rank}, but the model keeps its {len(W)} "
                "components. Call fit on a larger batch to model the new directions."
            )
        attributes: dict[str, Any] = model_attributes(*after) | {
            "n_iter_": self.n_iter_ + 1,
            "converged_": residual < self.tol,
            "residual_curve_": [*self.residual_curve_[1 - CURVE_LENGTH :], residual],
            "_n_samples": after.marginals.n_samples,
            "_total_weight": self._total_weight + weight,
            "_staleness": self._staleness + rates.histograms,
        }
        has_enough = after.marginals.n_samples >= MIN_ROWS_PER_SOURCE * len(W)
        if has_enough and attributes["_staleness"] > STALE:
            adapted = adapted_equations(self.theta, self.a, rates.guiding(after.marginals))
            attributes |= self._describing(adapted.nonlinearity, after.marginals)
        return attributes

    def _recipe(self) -> Recipe:
        theta, a, mu = self.theta, self.a, self.mu
        unadapted = PiecewiseLinear(
            1 if theta == "auto" else theta, 0 if isinstance(a, str) else np.min(a)
        )
        equations, adapt = Free(unadapted), partial(adapted_equations, theta, a)
        if isinstance(mu, str):
            return Recipe(equations, QuasiNewton(), adapt)
        return Recipe(equations, ScaledNaturalGradient(mu), adapt, warm_up_solver=QuasiNewton())

    def _solution_attributes(
        self, solution: Solution, order: Floats, signs: Floats
    ) -> dict[str, Any]:
        used = solution.equations.nonlinearity[order]
        if isinstance(used, Learned):
            linear = 1 - solution.point.moments.cross.diagonal()[order]
            values = used.values + linear[:, None] * used.knots
            used = Learned(used.scale, np.where(signs[:, None] < 0, -values[:, ::-1], values))
        marginals = solution.marginals.rearranged(order, signs)
        return self._describing(used, marginals) | {
            "_search_window": float(search_window(marginals))
        }

    def _describing(self, nonlinearity: Nonlinearity, marginals: Marginals) -> dict[str, Any]:
        knee = nonlinearity
        if not isinstance(knee, PiecewiseLinear):
            knee = one_knee("auto", "auto", marginals)
        theta, a = (np.full(len(marginals.mass), value) for value in (knee.theta, knee.a))
        return {
            "nonlinearity_": nonlinearity,
            "theta_": theta,
            "a_": a,
            "_pauses": marginals.pause_together,
            "_staleness": 0.0,
        }

    def _inspect(self, solution: Solution) -> bool:
        used = solution.equations.nonlinearity
        if not isinstance(used, PiecewiseLinear):
            return True
        # Judge the FastICA start: an unstable source has since been mixed away.
        marginals = solution.start or solution.marginals
        start, n = one_knee(self.theta, self.a, marginals), marginals.n_samples
        huber = huber_statistics(marginals, start.theta)
        noise = np.sqrt(huber.slope * np.abs(1 - huber.slope) / n)
        if n_unstable := np.count_nonzero(np.sign(1 - start.a) * huber.tau < -3 * noise - 1e-3):
            warn(
                f"With a={self.a} and theta={self.theta}, {n_unstable} of the sources are unstable "
                "and may stay mixed: heavy tails need a < 1 and light tails a > 1. Use a pair such "
                "as a=(0, 5), or a='auto'."
            )
        if isinstance(self.theta, str):
            return True
        inside = huber_statistics(solution.marginals, used.theta).slope
        return not warn_if_linear(np.maximum(np.sort(inside), np.sort(huber.slope)), n, self.theta)

    def _asymptotic_variances(self, marginals: Marginals) -> Floats:
        return asymptotics.natural_gradient(Free(self.nonlinearity_).describe(marginals)[0])
