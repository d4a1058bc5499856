import numpy as np
import pytest
from helpers import mixture

from sklearn_bss import AdaptiveNaturalGradientICA
from sklearn_bss._engine.data.rows import LocalRows
from sklearn_bss._engine.data.whitened import Whitened
from sklearn_bss._engine.sources.moments import measure_moments
from sklearn_bss.nonlinearities import Cubic, Learned, MuLaw, PiecewiseLinear

FUNCTIONS = [
    Cubic(),
    PiecewiseLinear(0.7, 0.3),
    PiecewiseLinear([0.5, 1, 2], [0, 5, 0.5]),
    MuLaw(255),
    MuLaw(0.5),
    MuLaw(1e-6),
    Learned([3, 1, 2], np.sin(np.arange(3 * 257).reshape(3, -1) / 20)),
]


@pytest.mark.parametrize("function", FUNCTIONS, ids=repr)
def test_derivative_and_integral_match_finite_differences(function):
    y, step = np.random.default_rng(0).normal(size=(50, 3)), 1e-7

    def slope(f):
        return (f(y + step) - f(y - step)) / (2 * step)

    np.testing.assert_allclose(function.derivative(y), slope(function.g), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(function.g(y), slope(function.integral), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(function.integral(np.zeros(3)), 0, atol=1e-12)
    np.testing.assert_allclose(function[1].g(y[:, 1]), function.g(y)[:, 1])
    assert function[1].g(y[0, 1]) == pytest.approx(function.g(y)[0, 1])


@pytest.mark.parametrize("function", FUNCTIONS, ids=repr)
@pytest.mark.parametrize(("precision", "atol"), [("float64", 1e-11), ("float32", 1e-4)])
@pytest.mark.parametrize("keep", [True, False])
def test_a_tiled_pass_equals_the_plain_averages(function, precision, atol, keep):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(100_003, 3)), rng.integers(0, 3, 100_003).astype(float)
    mean = weights @ X / weights.sum()
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(X.T, aweights=weights, ddof=0)))
    data = Whitened(LocalRows(X, weights), mean, whitening, precision, keep)
    moments = measure_moments(data, np.eye(3), function, coupled=True)
    moments = moments.plus_linear(function.linear, np.eye(3))
    Y, share = (X - mean) @ whitening.T, weights[:, None] / weights.sum()
    np.testing.assert_allclose(moments.cross, (share * function.g(Y)).T @ Y, atol=atol)
    np.testing.assert_allclose(moments.slope, (share * function.derivative(Y)).sum(0), atol=atol)
    np.testing.assert_allclose(moments.cost, (share * function.integral(Y)).sum(0), atol=atol)
    np.testing.assert_allclose(
        moments.coupling, (share * function.derivative(Y)).T @ Y**2, atol=atol
    )


def test_the_learned_score_approaches_the_true_one():
    rng = np.random.default_rng(0)
    S = np.c_[rng.logistic(size=100_000), rng.gamma(9, size=100_000)]
    fit = AdaptiveNaturalGradientICA().fit(S)
    y, scale = np.linspace(-1.5, 2, 30), np.pi / np.sqrt(3)
    gamma, logistic = fit.nonlinearity_[0], fit.nonlinearity_[1]
    np.testing.assert_allclose(logistic.g(y), scale * np.tanh(scale * y / 2), atol=0.12)
    np.testing.assert_allclose(gamma.g(y), 3 * (1 - 8 / (9 + 3 * y)), atol=0.12)


def test_every_estimator_exposes_its_nonlinearity(ICA):
    X = mixture()[0]
    fit = ICA().fit(X)
    g = fit.nonlinearity_.g(fit.transform(X))
    assert ((g * fit.transform(X)).mean(axis=0) > 0).all()
