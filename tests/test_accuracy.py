"""Small, seeded versions of the accuracy benchmarks."""

import numpy as np
import pytest
from helpers import (
    assert_same_fit,
    audio,
    decibels,
    eeg,
    may_have_outliers,
    mixture,
    needs_recordings,
    worst_correlation,
)
from sklearn.datasets import load_digits
from sklearn.decomposition import FastICA

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA
from sklearn_bss.datasets import BACH_JORDAN, CHAO_DOUGLAS
from sklearn_bss.metrics import amari_error, interference, mutual_information_reduction

ADAPTIVE = [PiecewiseFastICA, AdaptiveNaturalGradientICA]
peer_may_not_converge = pytest.mark.filterwarnings("ignore:FastICA did not converge")


def mean_error(make, problems, metric):
    return np.mean([metric(make().fit(X).components_, A) for X, _, A in problems])


def peer():
    return FastICA(random_state=0)


@peer_may_not_converge
@may_have_outliers
def test_bach_jordan():
    rng = np.random.default_rng(0)
    problems = [mixture(2000, rng.choice(BACH_JORDAN, 8), seed) for seed in range(20)]
    theirs = mean_error(peer, problems, amari_error)
    assert mean_error(PiecewiseFastICA, problems, amari_error) < 0.6 * theirs
    assert mean_error(AdaptiveNaturalGradientICA, problems, amari_error) < 0.5 * theirs


@pytest.mark.parametrize("Estimator", ADAPTIVE)
@pytest.mark.parametrize("density", "jnq")
def test_densities_on_which_fixed_nonlinearities_fail(Estimator, density):
    problems = [mixture(1000, [density] * 2, seed) for seed in range(15)]
    assert mean_error(Estimator, problems, amari_error) < 0.06


@pytest.mark.parametrize("Estimator", ADAPTIVE)
def test_many_faint_sources_that_a_sample_of_the_rows_cannot_separate(Estimator):
    X, _, A = mixture(20_000, list("qjnl") * 6)
    assert decibels(Estimator().fit(X), A) < -22


def test_weak_sources_that_a_sample_of_the_rows_cannot_separate():
    X, _, A = mixture(150_000, ["i"] * 32)
    assert decibels(CubicFastICA().fit(X), A) < -18


@pytest.mark.parametrize(
    ("Estimator", "target"),
    [(CubicFastICA, -23), (PiecewiseFastICA, -30), (AdaptiveNaturalGradientICA, -34)],
)
def test_chao_and_douglas_mixture(Estimator, target):
    problems = [mixture(5000, CHAO_DOUGLAS, seed) for seed in range(10)]
    assert 10 * np.log10(mean_error(Estimator, problems, interference)) < target


@peer_may_not_converge
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.standard_t(2, shape),
        lambda rng, shape: rng.standard_cauchy(shape),
        lambda rng, shape: rng.lognormal(size=shape),
        lambda rng, shape: rng.poisson(1, shape),
        lambda rng, shape: rng.random(shape) < 0.2113,
        lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.1),
    ],
    ids=["t(2)", "Cauchy", "skewed", "counts", "zero kurtosis", "mostly zeros"],
)
@may_have_outliers
def test_awkward_sources_at_small_sizes(draw):
    rng, problems = np.random.default_rng(0), []
    for _ in range(12):
        S, A = draw(rng, (400, 3)), rng.normal(size=(3, 3))
        problems.append((S / S.std(axis=0) @ A.T, S, A))
    limit = 10**0.05 * mean_error(peer, problems, interference)
    assert all(mean_error(Estimator, problems, interference) < limit for Estimator in ADAPTIVE)


@pytest.mark.parametrize("n_gaussian", [0, 1, 2, 5])
def test_gaussian_sources_are_marked_and_harm_no_other(ICA, n_gaussian):
    X, S, _ = mixture(5000, ["laplace", "uniform", "binary"] + ["gaussian"] * n_gaussian)
    fit = ICA().fit(X)
    assert fit.converged_
    assert fit.n_iter_ < 60
    assert (~fit.identifiable_).sum() == (n_gaussian if n_gaussian > 1 else 0)
    assert worst_correlation(S[:, :3], fit.transform(X)[:, fit.identifiable_]) > 0.98


@pytest.mark.parametrize(
    ("Estimator", "target"),
    [(CubicFastICA, -22), (PiecewiseFastICA, -30), (AdaptiveNaturalGradientICA, -30)],
)
def test_sources_that_pause_together(Estimator, target):
    _, S, A = mixture(20_000, ["laplace"] * 6)
    S[:12_000] *= 0.01
    assert decibels(Estimator().fit(S @ A.T), A) < target


@may_have_outliers
def test_sources_that_are_loud_together_take_few_iterations():
    """Without the Hessian's coupling, these take more."""
    n_iter = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        loudness = np.exp(0.7 * rng.normal(size=(10_000, 3))).repeat(4, axis=1)
        X = rng.laplace(size=(10_000, 12)) * loudness @ rng.normal(size=(12, 12))
        n_iter += sum(Estimator().fit(X).n_iter_ for Estimator in ADAPTIVE)
    assert n_iter < 125


@needs_recordings
def test_mixed_audio(ICA):
    S = audio()
    X = S @ np.random.default_rng(0).normal(size=(10, 10))
    assert worst_correlation(S, ICA().fit_transform(X)) >= 0.995


@needs_recordings
@may_have_outliers
@pytest.mark.parametrize(("Estimator", "bits"), list(zip(ADAPTIVE, [157.61, 157.8])))
def test_eeg(Estimator, bits):
    X = eeg()
    assert mutual_information_reduction(Estimator().fit(X).components_, X) > bits


def test_mains_harmonics():
    time, worst = np.arange(4000)[:, None], []
    for rng in map(np.random.default_rng, range(12)):
        hum = np.sin(2 * np.pi * (time * [0.05, 0.1, 0.15] + rng.random(3)))
        S = np.c_[hum, rng.laplace(size=(4000, 2))]
        found = AdaptiveNaturalGradientICA().fit_transform(S @ rng.normal(size=(5, 5)))
        worst.append(worst_correlation(S, found))
    assert min(worst) > 0.95


@may_have_outliers
@pytest.mark.parametrize("Estimator", ADAPTIVE)
def test_a_table_that_is_no_mixture_still_converges(Estimator):
    fit = Estimator().fit(load_digits().data)
    assert fit.converged_
    assert fit.residual_curve_[-1] < fit.tol


@pytest.mark.parametrize("weight", [1e300, 1e-300, 1e6])
def test_the_size_of_equal_weights_changes_nothing(ICA, weight):
    X = mixture(10_000)[0]
    assert_same_fit(ICA().fit(X, sample_weight=np.full(len(X), weight)), ICA().fit(X), atol=1e-9)
