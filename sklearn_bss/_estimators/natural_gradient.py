"""The natural gradient estimator."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._engine import asymptotics
from .._engine.arrays import Floats
from .._engine.equations import Equations, Free
from .._engine.knees import choose_knees, choose_slopes, huber_statistics
from .._engine.learned_score import learn_scores
from .._engine.marginals import Marginals
from .._engine.route import Recipe, Solution
from .._engine.updates import QuasiNewton, ScaledNaturalGradient
from ..nonlinearities import Learned, Nonlinearity, PiecewiseLinear
from .base import BaseICA, warn_if_linear
from .parameters import AUTO, COMMON, MODERATE, POSITIVE, SLOPE, SLOPE_PAIR, Valid
from .preparation import warn
from .shared_docs import with_shared_docs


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


def choose_nonlinearity(theta: Any, a: Any, marginals: Marginals | None) -> Nonlinearity:
    if marginals is None:
        return PiecewiseLinear(1 if isinstance(theta, str) else theta, 0 if isinstance(a, str) else np.min(a))
    if isinstance(theta, str) and isinstance(a, str):
        return learn_scores(marginals)
    return one_knee(theta, a, marginals)


def _equations(theta: Any, a: Any, marginals: Marginals | None) -> Equations:
    return Free(choose_nonlinearity(theta, a, marginals))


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
    theta_, a_ : ndarray of shape (n_components_,)
        Each source's knee and outer slope; for a learned score, the best single knee and slope.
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

    def _recipe(self) -> Recipe:
        solver = QuasiNewton if isinstance(self.mu, str) else partial(ScaledNaturalGradient, self.mu)
        return Recipe(partial(_equations, self.theta, self.a), solver, adapts=True)

    def _solution_attributes(
        self, solution: Solution, order: Floats, signs: Floats
    ) -> dict[str, Any]:
        used = solution.equations.nonlinearity[order]
        if isinstance(used, Learned):
            used = Learned(used.scale, np.where(signs[:, None] < 0, -used.values[:, ::-1], used.values))
        return self._describing(used, solution.marginals.rearranged(order, signs))

    def _describing(self, nonlinearity: Nonlinearity, marginals: Marginals) -> dict[str, Any]:
        knee = nonlinearity
        if not isinstance(knee, PiecewiseLinear):
            knee = one_knee("auto", "auto", marginals)
        theta, a = (np.full(len(marginals.mass), value) for value in (knee.theta, knee.a))
        return {"nonlinearity_": nonlinearity, "theta_": theta, "a_": a}

    def _inspect(self, solution: Solution) -> bool:
        used = solution.equations.nonlinearity
        if not isinstance(used, PiecewiseLinear):
            return True
        # Judge the FastICA start: an unstable source has since been mixed away.
        marginals = solution.start or solution.marginals
        start, n = one_knee(self.theta, self.a, marginals), marginals.n_samples
        huber = huber_statistics(marginals, start.theta)
        noise = np.sqrt(huber.inside * np.abs(1 - huber.inside) / n)
        if n_unstable := np.count_nonzero(np.sign(1 - start.a) * huber.tau < -3 * noise - 1e-3):
            warn(
                f"With a={self.a} and theta={self.theta}, {n_unstable} of the sources are unstable "
                "and may stay mixed: heavy tails need a < 1 and light tails a > 1. Use a pair such "
                "as a=(0, 5), or a='auto'."
            )
        if isinstance(self.theta, str):
            return True
        inside = huber_statistics(solution.marginals, used.theta).inside
        return not warn_if_linear(np.append(inside, huber.inside), n, self.theta)

    def _asymptotic_variances(self, marginals: Marginals) -> Floats:
        return asymptotics.natural_gradient(*marginals.describe(self.nonlinearity_))
