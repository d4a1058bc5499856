"""The theory is tested against closed forms and against the real estimators."""

import numpy as np
import pytest
from helpers import assert_same_rows, mixture, white
from scipy import stats

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA, theory
from sklearn_bss.metrics import interference
from sklearn_bss.nonlinearities import Cubic, PiecewiseLinear

# Every combination of levels occurs once, so the sample moments factorise exactly.
LEVELS = [[-1, 1], [-3, -1, 1, 3], [-1, 0, 0, 0, 0, 0, 0, 0, 0, 1]]
EXACT = white(np.stack(np.meshgrid(*LEVELS), axis=-1).reshape(-1, 3))
KURTOSES = stats.kurtosis(EXACT)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
def test_mean_dynamics_are_the_estimators_iterates(algorithm):
    start = np.random.default_rng(0).normal(size=(3, 3))
    options = {"algorithm": algorithm, "solver": "fixed-point", "whiten": False, "tol": 0}
    for n_iter, C in enumerate(theory.mean_dynamics(start, KURTOSES, 3, algorithm)[1:], 1):
        fit = CubicFastICA(max_iter=n_iter, w_init=start, **options).fit(EXACT)
        assert_same_rows(fit.components_, C, atol=1e-10)


def test_stationary_points_stand_still_and_only_separating_ones_attract():
    points, is_stable = theory.stationary_points([*KURTOSES, 0])
    assert (len(points), is_stable.sum()) == (7, 3)
    for point, stable in zip(points[:, :3], is_stable):
        moved = (EXACT @ point) ** 3 @ EXACT / len(EXACT) - 3 * point
        np.testing.assert_allclose(np.abs(moved) / np.linalg.norm(moved), point, atol=1e-12)
        nudged = point + np.array([1e-6, 3e-6, 7e-6])
        before, after = np.abs(theory.mean_dynamics(nudged, KURTOSES, 2)[1:])
        growth = np.linalg.norm(after - point) / max(np.linalg.norm(before - point), 1e-15)
        assert growth == pytest.approx(0 if stable else 3, abs=0.01)


def test_expected_interference_for_two_like_sources():
    values = [theory.expected_interference([2, -2], k) for k in (0, 1, 2, 3, 20)]
    np.testing.assert_allclose(values[:4], [4 / np.pi - 1, 0.10347, 0.03526, 0.01179], atol=6e-6)
    assert values[4] == pytest.approx(1 / (np.pi * 3**20), rel=1e-3)
    assert theory.iterations_needed([1, 1], 0.001) == 6


def test_expected_interference_matches_a_simulation():
    kurtoses = [3, -1.2, 0.3, 0]
    starts = np.random.default_rng(0).normal(size=(200_000, 4))
    squares = theory.mean_dynamics(starts, kurtoses, 3, "one-unit") ** 2
    simulated = (1 / squares.max(axis=2) - 1).mean(axis=1)
    predicted = [theory.expected_interference(kurtoses, k) for k in range(4)]
    np.testing.assert_allclose(predicted, simulated, rtol=0.04)


def test_hubers_statistic_has_its_closed_form():
    theta = np.array([0.2, 1, 1.5])
    laplace = -theta / np.sqrt(2) * np.exp(-np.sqrt(2) * theta)
    uniform = theta * (1 - theta**2 / 3) / (2 * np.sqrt(3))
    np.testing.assert_allclose(
        theory.huber_statistic(stats.laplace(3, 7), theta), laplace, atol=3e-4
    )
    np.testing.assert_allclose(theory.huber_statistic(stats.uniform(), theta), uniform, atol=3e-4)
    samples = stats.laplace.rvs(size=200_000, random_state=0)
    np.testing.assert_allclose(theory.huber_statistic(samples, theta), laplace, atol=0.005)
    assert theory.huber_statistic(stats.norm(), 1) == pytest.approx(0, abs=3e-4)


@pytest.mark.parametrize("source", [stats.laplace(), stats.uniform(), stats.bernoulli(0.5)])
def test_the_slope_rule_gives_a_stable_nonlinearity(source):
    a = theory.slope_rule(source, 0.8)
    assert theory.stability_margin(source, PiecewiseLinear(0.8, a)) > 0
    assert theory.stability_margin(source, PiecewiseLinear(0.8, 5 - a)) < 0
    assert theory.stability_margin(source, Cubic()) == pytest.approx(-source.stats("k"), abs=1e-3)


def test_fisher_information_and_the_bound():
    sources = [stats.norm(), stats.laplace(), stats.logistic(), stats.t(5), stats.gamma(9)]
    found = [theory.fisher_information(source) for source in sources]
    np.testing.assert_allclose(found, [1, 2, np.pi**2 / 9, 1.25, 9 / 7], rtol=1e-3)
    assert theory.fisher_information(stats.uniform()) == np.inf
    samples = stats.t(5).rvs(100_000, random_state=0)
    assert theory.fisher_information(samples) == pytest.approx(1.25, rel=0.03)
    np.testing.assert_allclose(
        theory.cramer_rao_bound([sources[1], stats.expon()], 10), [0.05, 0], rtol=1e-3
    )
    assert np.isinf(theory.cramer_rao_bound([stats.norm()] * 2, 10)).all()


@pytest.mark.parametrize(
    ("estimator", "nonlinearity", "algorithm"),
    [
        (CubicFastICA(), Cubic(), "parallel"),
        (PiecewiseFastICA(theta=1), PiecewiseLinear(1), "parallel"),
        (PiecewiseFastICA(theta=1, algorithm="deflation"), PiecewiseLinear(1), "deflation"),
        (
            AdaptiveNaturalGradientICA(theta=1, a=(0.5, 2)),
            PiecewiseLinear(1, [2, 2, 0.5, 0.5]),
            "natural-gradient",
        ),
    ],
)
def test_predicted_interference_is_what_the_estimators_get(estimator, nonlinearity, algorithm):
    problems = [mixture(4000, seed=seed) for seed in range(60)]
    measured = np.mean([interference(estimator.fit(X).components_, A) for X, _, A in problems])
    sources = [stats.uniform()] * 2 + [stats.laplace()] * 2
    predicted = theory.predicted_interference(sources, nonlinearity, 4000, algorithm)
    assert abs(10 * np.log10(predicted.mean() / measured)) < 0.7
    assert (predicted > theory.cramer_rao_bound(sources, 4000)).all()


def test_each_components_own_prediction_is_within_2_decibels(ICA):
    measured, predicted = [], []
    for seed in range(60):
        X, _, A = mixture(5000, list("bfhk"), seed)
        fit = ICA().fit(X)
        squares = (fit.components_ @ A) ** 2
        order = squares.argmax(axis=0)
        measured.append((squares.sum(axis=1) / squares.max(axis=1) - 1)[order])
        predicted.append(fit.interference_[order])
    assert np.abs(10 * np.log10(np.mean(predicted, axis=0) / np.mean(measured, axis=0))).max() < 2


def test_deflation_passes_its_errors_on_to_the_later_components():
    measured, predicted = [], []
    for seed in range(100):
        X, _, A = mixture(5000, ["binary", "uniform", "laplace"], seed)
        fit = CubicFastICA(algorithm="deflation").fit(X)
        squares = (fit.components_ @ A) ** 2
        order = squares.argmax(axis=0)
        measured.append((squares.sum(axis=1) / squares.max(axis=1) - 1)[order])
        predicted.append(fit.interference_[order])
    ratios = np.mean(predicted, axis=0) / np.mean(measured, axis=0)
    assert np.abs(10 * np.log10(ratios[1:])).max() < 1.5
    assert np.mean(predicted, axis=0)[0] < 1e-5  # The cube is exact on a binary source.
