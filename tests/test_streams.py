import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_fit, decibels, mixture, worst_correlation
from scipy.linalg import expm

from sklearn_bss import AdaptiveNaturalGradientICA
from sklearn_bss.datasets import CHAO_DOUGLAS


def streamed(X, size=1000, **options):
    fit = AdaptiveNaturalGradientICA(**options)
    for first in range(0, len(X), size):
        fit.partial_fit(X[first : first + size])
    return fit


@pytest.mark.parametrize("options", [{}, {"theta": 1, "a": (0, 5)}])
def test_one_sweep_separates_and_keeps_order_sign_and_moments(options):
    X, _, A = mixture(200_000, CHAO_DOUGLAS)
    fit, first = streamed(X, **options), streamed(X[:1000], **options)
    assert decibels(fit, A) < -40
    assert_same_fit(fit, first, atol=0.2)
    np.testing.assert_allclose(fit.mean_, X.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(fit.transform(X).var(axis=0), 1)
    assert fit.score(X[-5000:]) > first.score(X[-5000:]) + 0.3
    assert len(pickle.dumps(fit)) < 1.1 * len(pickle.dumps(first))


def test_a_stream_recovers_from_a_first_batch_too_small_to_separate():
    X, _, A = mixture(150_000, ["laplace", "uniform"] * 16)
    assert decibels(streamed(X[:300]), A) > 0
    assert decibels(streamed(X, size=300), A) < -30


def test_single_rows_carry_on_after_fit():
    X, _, A = mixture(2300)
    fit = AdaptiveNaturalGradientICA().fit(X[:300])
    before = decibels(fit, A)
    for row in X[300:]:
        fit.partial_fit(row[None])
    assert decibels(fit, A) < before - 3


def test_a_numeric_mu_tracks_a_turning_mixture():
    _, S, A = mixture(100_000)
    turn, tracker, averager = (
        np.eye(4, k=1) - np.eye(4, k=-1),
        *(AdaptiveNaturalGradientICA(mu=mu) for mu in (0.3, "auto")),
    )
    for step, batch in enumerate(np.split(S, 200)):
        mixing = A @ expm(turn * step / 300)
        tracker.partial_fit(batch @ mixing.T), averager.partial_fit(batch @ mixing.T)
    assert decibels(tracker, mixing) < -24 < -15 < decibels(averager, mixing)


def test_a_reduced_stream_follows_the_principal_subspace():
    X, S, _ = mixture(20_000, n_sensors=8, noise=0.1)
    fit, batch = streamed(X, n_components=4), AdaptiveNaturalGradientICA(4).fit(X)
    np.testing.assert_allclose(
        fit.mixing_ @ fit.components_, batch.mixing_ @ batch.components_, atol=1e-9
    )
    assert worst_correlation(S, fit.transform(X)) > 0.99
    assert fit.score(X) == pytest.approx(batch.score(X), abs=0.02)


def test_weights_repeat_rows():
    X, weights = mixture()[0], np.arange(1000) % 3
    weighted = streamed(X[:2000]).partial_fit(X[2000:], sample_weight=weights)
    assert_same_fit(
        weighted, streamed(X[:2000]).partial_fit(X[2000:].repeat(weights, axis=0)), 1e-5
    )


def test_a_growing_rank_warns_once_and_changes_no_component():
    X, S, _ = mixture(4000)
    X = np.c_[X, np.where(np.arange(4000) < 2000, 0, np.random.default_rng(0).normal(size=4000))]
    fit = streamed(X[:2000])
    with pytest.warns(UserWarning, match="rank of the stream has grown to 5"):
        fit.partial_fit(X[2000:3000])
    fit.partial_fit(X[3000:])
    assert fit.n_components_ == 4
    assert worst_correlation(S, fit.transform(X)) > 0.99


def test_a_glitch_in_a_batch_is_capped():
    X, _, A = mixture(4000)
    X[3007] = [1e7, -1e7, 2e7, 0]
    with pytest.warns(UserWarning, match=r"Rows \[7\]"):
        assert decibels(streamed(X), A) < -25


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda X: X * np.nan, "NaN"),
        (lambda X: X[:, :3], "features"),
        (lambda X: X + 1j, "Complex"),
        (lambda X: X * 1e6, "far larger.*units"),
    ],
)
def test_a_bad_batch_leaves_the_model_as_it_was(spoil, cause):
    X = mixture()[0]
    fit = streamed(X)
    before = pickle.dumps(fit)
    with pytest.raises(ValueError, match=cause):
        fit.partial_fit(spoil(X))
    assert pickle.dumps(fit) == before


def test_data_frames_keep_their_names():
    frame = pd.DataFrame(mixture()[0], columns=list("abcd"))
    assert list(streamed(frame).feature_names_in_) == list("abcd")
