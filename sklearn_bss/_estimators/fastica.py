"""The two FastICA estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._engine import asymptotics
from .._engine.arrays import Floats
from .._engine.equations import Equations, Ordered, Symmetric
from .._engine.knees import choose_knees
from .._engine.marginals import Marginals
from .._engine.route import Recipe, Solution
from .._engine.updates import DampedDeflation, FixedPoint, QuasiNewton
from ..nonlinearities import Cubic, MuLaw, Nonlinearity, PiecewiseLinear
from .base import BaseICA, warn_if_linear
from .parameters import AUTO, COMMON, MODERATE, NONE, SLOPE, Valid, one_of
from .preparation import warn
from .shared_docs import with_shared_docs

DEFAULT_A = 0.5


def _with_best_knees(kind: Callable[..., Equations], marginals: Marginals) -> Equations:
    theta, weights = choose_knees(marginals)
    return kind(PiecewiseLinear(theta), weights)


class BaseFastICA(BaseICA):
    _valid: ClassVar[dict[str, Valid]] = COMMON | {
        "algorithm": one_of("parallel", "deflation"),
        "solver": one_of("auto", "fixed-point"),
    }

    algorithm: str
    solver: str
    _unit_weights: Floats
    _extraction_order: Floats | None

    def _recipe_for(
        self, nonlinearity: Nonlinearity, weight: float = 1.0, adapts: bool = False
    ) -> Recipe:
        is_parallel, is_plain = self.algorithm == "parallel", self.solver == "fixed-point"
        kind = Symmetric if is_parallel else Ordered
        solver = FixedPoint() if is_plain else QuasiNewton() if is_parallel else DampedDeflation()
        adapt = partial(_with_best_knees, kind) if adapts else None
        return Recipe(kind(nonlinearity, weight), solver, adapt, is_plain)

    def _solution_attributes(
        self, solution: Solution, order: Floats, signs: Floats
    ) -> dict[str, Any]:
        return {
            "nonlinearity_": solution.equations.nonlinearity,
            "_unit_weights": np.abs(solution.point.weights[order]),
            "_extraction_order": order if self.algorithm == "deflation" else None,
        }

    def _asymptotic_variances(self, marginals: Marginals) -> Floats:
        statistics = marginals.describe(self.nonlinearity_)
        if self._extraction_order is None:
            return asymptotics.symmetric(statistics, self._unit_weights)
        return asymptotics.deflation(statistics, self._extraction_order)


@with_shared_docs
class CubicFastICA(BaseFastICA):
    """FastICA with the cubic nonlinearity, as analysed by Douglas.

    It has nothing to tune and no false attractors. It is the least accurate of the three, most of
    all for heavy tails and for sources of zero kurtosis.

    Parameters
    ----------
    %(n_components)s
    %(fastica_parameters)s
    %(parameters)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> from sklearn_bss import CubicFastICA
    >>> from sklearn_bss.datasets import make_mixture
    >>> from sklearn_bss.metrics import interference
    >>> X, S, A = make_mixture(5000, ["uniform", "binary", "laplace"], random_state=0)
    >>> interference(CubicFastICA().fit(X).components_, A) < 0.01
    True
    """

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        algorithm: str = "parallel",
        solver: str = "auto",
        whiten: str | bool = "unit-variance",
        rank_tol: float = 1e-6,
        max_iter: int = 500,
        tol: float = 1e-4,
        w_init: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.solver = solver
        self.whiten = whiten
        self.rank_tol = rank_tol
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.random_state = random_state

    def _recipe(self) -> Recipe:
        return self._recipe_for(Cubic())


@with_shared_docs
class PiecewiseFastICA(BaseFastICA):
    """FastICA with Chao and Douglas's piecewise-linear nonlinearity, or with the mu-law.

    Parameters
    ----------
    %(n_components)s
    theta : "auto" or float, default="auto"
        The knee, on unit-variance outputs. "auto" chooses it for each source.
    a : float, default=0.5
        The slope beyond the knee: at least 0, and not 1. The linear part of g cancels in FastICA,
        so `a` cannot move the unmixing. It only shapes the companded output.
    mu : float, optional
        A number selects the mu-law in place of the piecewise-linear function.
    compand : bool, default=False
        Whether `transform` returns g(y) in place of y. `inverse_transform` undoes it.
    %(fastica_parameters)s
    %(parameters)s

    Attributes
    ----------
    theta_ : ndarray of shape (n_components,)
        Each source's knee; NaN under the mu-law.
    a_ : ndarray of shape (n_components,)
        Each source's outer slope; NaN under the mu-law.
    mu_ : float or None
        The mu-law's compression.
    %(attributes)s

    Examples
    --------
    >>> from sklearn_bss import PiecewiseFastICA
    >>> from sklearn_bss.datasets import make_mixture
    >>> X, S, A = make_mixture(5000, ["uniform", "laplace"], random_state=0)
    >>> ica = PiecewiseFastICA().fit(X)
    >>> bool(ica.theta_[ica.kurtosis_.argmax()] < 1 < ica.theta_[ica.kurtosis_.argmin()])
    True
    """

    _valid: ClassVar[dict[str, Valid]] = BaseFastICA._valid | {
        "theta": AUTO | MODERATE,
        "a": SLOPE,
        "mu": NONE | MODERATE,
        "compand": one_of(True, False),
    }

    theta_: Floats
    a_: Floats
    mu_: float | None

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        theta: str | float = "auto",
        a: float = DEFAULT_A,
        mu: float | None = None,
        compand: bool = False,
        algorithm: str = "parallel",
        solver: str = "auto",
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
        self.compand = compand
        self.algorithm = algorithm
        self.solver = solver
        self.whiten = whiten
        self.rank_tol = rank_tol
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.random_state = random_state

    def _recipe(self) -> Recipe:
        if self.mu is not None:
            if self.theta != "auto" or self.a != DEFAULT_A:
                warn(f"mu={self.mu} selects the mu-law, so theta and a are ignored.")
            return self._recipe_for(MuLaw(self.mu))
        if isinstance(self.theta, str):
            return self._recipe_for(PiecewiseLinear(1.0), adapts=True)
        # The weight keeps g of order one for a small knee, so that tol means the same.
        return self._recipe_for(PiecewiseLinear(self.theta), 1 / min(self.theta, 1))

    def _solution_attributes(
        self, solution: Solution, order: Floats, signs: Floats
    ) -> dict[str, Any]:
        attributes = super()._solution_attributes(solution, order, signs)
        used, k = solution.equations.nonlinearity, len(order)
        if isinstance(used, MuLaw):
            return attributes | {
                "theta_": np.full(k, np.nan),
                "a_": np.full(k, np.nan),
                "mu_": used.mu,
            }
        theta, a = np.full(k, used.scale)[order], np.full(k, float(self.a))
        chosen = {"nonlinearity_": PiecewiseLinear(theta, a), "theta_": theta, "a_": a, "mu_": None}
        return attributes | chosen

    def _inspect(self, solution: Solution) -> bool:
        if self.mu is not None or self.theta == "auto":
            return True
        inside = solution.point.moments.slope
        return not warn_if_linear(inside, solution.marginals.n_samples, self.theta)

    def _compander(self) -> Any:
        return self.nonlinearity_ if self.compand else None
