import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from sklearn_bss.datasets import make_mixture
from sklearn_bss.metrics import interference, match_components

EASY = ["laplace", "uniform"] * 2
DATA = Path(os.environ.get("SKLEARN_BSS_DATA", Path(__file__).parents[2] / "shared" / "data"))
needs_recordings = pytest.mark.skipif(not DATA.is_dir(), reason="the recordings are not at hand")
may_have_outliers = pytest.mark.filterwarnings("ignore:Rows .* were set aside")


def filtered(X, cutoff, kind="lowpass"):
    """The cutoff is a share of half the sampling rate."""
    return signal.sosfiltfilt(signal.butter(4, cutoff, kind, output="sos"), X, axis=0)


@cache
def eeg():
    return filtered(np.load(DATA / "eeg_motor_imagery.npz")["X"] * 1.0, 1 / 80, "highpass")


@cache
def audio():
    S = np.load(DATA / "audio_sources.npz")["S"].astype(float)
    return S / S.std(axis=0)


def mixture(n_samples=3000, sources=EASY, seed=0, **options):
    return make_mixture(n_samples, sources, condition=3, random_state=seed, **options)


def decibels(fit, mixing):
    return 10 * np.log10(interference(fit.components_, mixing))


def worst_correlation(S, found):
    return np.abs(match_components(S, found)[1]).min()


def white(X):
    X = X - X.mean(axis=0)
    return X @ np.linalg.inv(np.linalg.cholesky(X.T @ X / len(X))).T


def assert_same_rows(actual, expected, atol):
    """Equal up to the order and signs of the rows."""
    distance = np.minimum(*(np.abs(actual[:, None] - s * expected).max(axis=2) for s in (1, -1)))
    assert distance.min(axis=0).max() < atol
    assert len(set(distance.argmin(axis=0))) == len(expected)


def assert_same_fit(first, second, atol):
    """The same components, in the same order and with the same signs."""
    combined = np.asarray(first.components_) @ np.asarray(second.mixing_)
    np.testing.assert_allclose(combined, np.eye(len(combined)), atol=atol)


def assert_round_trip(fit, X):
    restored, exact = fit.inverse_transform(fit.transform(X)), X.astype(float)
    rounding = np.finfo(restored.dtype).eps * np.abs(exact).max(axis=0)
    spread = np.abs(exact - exact.mean(axis=0)).mean(axis=0)
    assert (np.abs(restored - exact) <= 1e-5 * spread + 2 * rounding).all()
