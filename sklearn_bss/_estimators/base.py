"""The one `fit`: validate, whiten, start, iterate, order and sign, store."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning

from .._engine import density
from .._engine.arrays import Floats
from .._engine.covariance import probe_rows
from .._engine.equations import Equations, Point
from .._engine.glitches import SPIKY, find_glitches
from .._engine.iterate import Progress
from .._engine.marginals import Marginals, measure_marginals
from .._engine.route import Recipe, Solution, separate
from .._engine.samples import Rows, Whitened
from .._engine.threads import tile_threads
from .._engine.whitening import Reduction
from . import preparation
from .callbacks import CallbackSupportMixin, Reporter, with_callbacks
from .demixer import Demixer, canonical_order, model_attributes, placed
from .inputs import as_array, as_rows, feature_attributes
from .parameters import COMMON, Valid, check_value
from .preparation import Prepared, warn


class Attempt(NamedTuple):
    prepared: Prepared
    solution: Solution
    progress: Progress


class BaseICA(CallbackSupportMixin, Demixer, ABC):
    """A subclass gives a recipe for the engine, and names the nonlinearity that came of it."""

    _valid: ClassVar[dict[str, Valid]] = COMMON

    n_components: int | float | None
    whiten: str | bool
    rank_tol: float
    max_iter: int
    tol: float
    w_init: ArrayLike | None
    random_state: Any

    n_iter_: int
    converged_: bool
    residual_curve_: list[float]
    _n_samples: float
    _total_weight: float
    _resolution: Floats

    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @abstractmethod
    def _solution_attributes(
        self, solution: Solution, order: Floats, signs: Floats
    ) -> dict[str, Any]:
        """The attributes particular to this estimator, for outputs reordered and signed so."""

    @abstractmethod
    def _asymptotic_variances(self, marginals: Marginals) -> Floats: ...

    def _inspect(self, solution: Solution) -> bool:
        """Warn of a nonlinearity that does not suit the data. Return whether it can separate."""
        return True

    @with_callbacks
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the unmixing. If this fails or is interrupted, an earlier fit is left whole.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The mixtures: an array, a data frame, a memory map or a Dask array; or, with
            ``array_api_dispatch`` on, an array on a device.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice, and a weight of 0 leaves it out.

        Returns
        -------
        self
        """
        self._check_parameters()
        data = as_array(X)
        features, rows = feature_attributes(X, data), as_rows(data, sample_weight)
        preparation.check_size(rows.n_rows, rows.n_columns, self._reduction())
        reporter = Reporter(self, X, y)
        with tile_threads():
            attributes = self._fit(rows, features, reporter)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(attributes)
        reporter.end()
        return self

    @property
    def interference_(self) -> Floats:
        """For each component, the predicted power of all other sources in it, relative to its own.

        The prediction takes the rows to be independent, so it is optimistic for autocorrelated
        data.
        """
        fit = self._on_host()
        leaks = fit._asymptotic_variances(fit._marginals()) / self._n_samples
        return np.minimum(leaks, 1).sum(axis=1)

    def _check_parameters(self) -> None:
        for name, valid in self._valid.items():
            check_value(type(self).__name__, name, getattr(self, name), valid)

    def _reduction(self) -> Reduction:
        wanted = self.n_components if self.whiten else None
        if wanted is not None:
            wanted = int(wanted) if isinstance(wanted, Integral) else float(wanted)
        return Reduction(wanted, self.rank_tol)

    def _fit(self, rows: Rows, features: dict[str, Any], reporter: Reporter) -> dict[str, Any]:
        reduction, solve = self._reduction(), partial(self._solve, features, reporter)
        if self.whiten:
            prepared = preparation.whiten(rows, reduction, probe_rows(rows))
        else:
            prepared = preparation.accept_as_white(rows)
            if self.n_components not in (None, rows.n_columns):
                warn("n_components is ignored with whiten=False.")
        preparation.warn_if_too_few_rows(prepared)
        attempt = solve(prepared)
        if self.whiten and not attempt.progress.stopped:
            attempt = self._safe_from_glitches(attempt, solve)
        prepared, solution, progress = attempt
        preparation.warn_of_reduction(prepared.whitening, reduction.n_components)

        has_met_tol = solution.point.residual < self.tol
        can_separate = self._inspect(solution)
        if can_separate and not has_met_tol and not progress.stopped:
            warn(
                f"{type(self).__name__} did not converge: after {len(progress.residuals)} "
                f"iterations the relative gradient is {solution.point.residual:.2g}, above "
                f"tol={self.tol:g}. Raise {'max_iter or tol' if progress.is_over else 'tol'}.",
                ConvergenceWarning,
            )
        return features | self._attributes(attempt, has_met_tol and can_separate)

    def _solve(self, features: dict[str, Any], reporter: Reporter, prepared: Prepared) -> Attempt:
        def monitor(samples: Whitened, equations: Equations, point: Point) -> bool:
            def attributes() -> dict[str, Any]:
                so_far = Solution(point, equations, measure_marginals(samples, point.W))
                return features | self._attributes(Attempt(prepared, so_far, progress), False)

            return reporter.iteration(attributes)

        (rows, whitening, _), progress = prepared, Progress(self.max_iter, monitor)
        W = preparation.starting_matrix(self.w_init, self.random_state, whitening.n_components)
        memory = get_config()["working_memory"] * 2**20
        solution = separate(rows, whitening, self._recipe(), W, self.tol, progress, memory)
        return Attempt(prepared, solution, progress)

    def _safe_from_glitches(self, first: Attempt, solve: Callable[[Prepared], Attempt]) -> Attempt:
        """Fit again with any glitches capped, and keep that fit unless they prove to be sources."""
        rows, whitening, probe = first.prepared
        is_spiky = first.solution.marginals.fourth.max() > SPIKY
        glitches = find_glitches(rows, probe) if is_spiky else None
        if glitches is None:
            return first
        capped = solve(preparation.whiten_capped(rows, self._reduction(), glitches))
        matrix, (point, _, marginals, _) = capped.prepared.whitening.matrix, capped.solution
        are_sources = len(matrix) == len(whitening.matrix) and glitches.are_sources(
            point.W @ matrix[: len(point.W)], ~density.identifiable(marginals), rows.n_rows
        )
        if glitches.are_extreme or not are_sources:
            preparation.warn_of_glitches(glitches.numbers, capped=not are_sources)
        return first if are_sources else capped

    def _attributes(self, attempt: Attempt, converged: bool) -> dict[str, Any]:
        prepared, solution, progress = attempt
        W, whitening = solution.point.W, prepared.whitening
        order, signs = canonical_order(W, whitening, solution.marginals.fourth)
        marginals = solution.marginals.rearranged(order, signs)
        residuals = [*progress.residuals[:-1], solution.point.residual]
        return placed(
            model_attributes(whitening, signs[:, None] * W[order], marginals)
            | self._solution_attributes(solution, order, signs)
            | {
                "n_iter_": len(residuals),
                "converged_": bool(converged),
                "residual_curve_": residuals,
                "_n_samples": prepared.rows.effective_count,
                "_total_weight": float(prepared.rows.total_weight * prepared.rows.weight_unit),
                "_resolution": prepared.probe.resolution,
            },
            like=prepared.rows.X,
        )


def warn_if_linear(inside: Floats, n_samples: float, theta: Any) -> bool:
    """Return whether some source has next to no samples beyond the knee."""
    n_linear = np.count_nonzero(1 - inside < max(1.5 / n_samples, 1e-6))
    if n_linear:
        warn(
            f"theta={theta} lies beyond the range of {n_linear} of the outputs. There g is linear, "
            "so the separation is unstable and the gradient is zero without any convergence. "
            "Use a smaller theta, or theta='auto'.",
            ConvergenceWarning,
        )
    return bool(n_linear)
