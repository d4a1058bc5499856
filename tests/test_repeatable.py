"""The same answer every time, and nothing left behind."""

import io
import multiprocessing
import os
import pickle
import pickletools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import assert_same_fit, mixture
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_bss import AdaptiveNaturalGradientICA, PiecewiseFastICA
from sklearn_bss._engine import threads

LARGE = mixture(60_000, ["laplace", "uniform"] * 5)[0]
SAVED = Path(__file__).with_name("saved_fits")


def blas_limits():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


def fitted_components(Estimator):
    return Estimator().fit(LARGE).components_


def test_the_same_bits_with_one_thread_or_two(ICA):
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            fit = ICA().fit(LARGE)
            results.append((fit.components_, fit.transform(LARGE), fit.score(LARGE)))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("n_samples", [4000, 60_000])
def test_seeds_and_row_orders_agree(ICA, n_samples):
    X = mixture(n_samples)[0]
    for seed in range(3):
        shuffled = np.random.default_rng(seed).permutation(X)
        assert_same_fit(ICA(random_state=seed).fit(shuffled), ICA().fit(X), atol=1e-3)


def test_concurrent_fits_disturb_nothing(ICA):
    limits, expected = blas_limits(), fitted_components(ICA)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fitted_components, [ICA] * 6))
    results += joblib.Parallel(2)(joblib.delayed(fitted_components)(ICA) for _ in range(2))
    np.testing.assert_equal(results, [expected] * 8)
    assert blas_limits() == limits


def fit_in_child(_):
    return blas_limits(), fitted_components(PiecewiseFastICA)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_during_a_fit_starts_clean():
    limits = blas_limits()
    with threads.tile_threads(), multiprocessing.get_context("fork").Pool(1) as pool:
        inherited, components = pool.apply_async(fit_in_child, [None]).get(timeout=60)
    assert inherited == limits
    np.testing.assert_array_equal(components, fitted_components(PiecewiseFastICA))


def test_ctrl_c_leaves_the_fit_the_threads_and_the_limits_as_they_were():
    fit = AdaptiveNaturalGradientICA().fit(LARGE[:2000])
    expected, limits, running = fit.components_, blas_limits(), set(threading.enumerate())
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        fit.set_params(mu=1e-6, tol=0, max_iter=10**5).fit(LARGE)
    timer.join()
    assert fit.components_ is expected
    assert blas_limits() == limits
    assert set(threading.enumerate()) <= running


def test_pickles_are_exact_small_and_name_only_public_paths(ICA):
    fit, file = ICA().fit(LARGE), io.BytesIO()
    data = pickle.dumps(fit)
    joblib.dump(fit, file)
    for copy in (pickle.loads(data), joblib.load(io.BytesIO(file.getvalue()))):
        np.testing.assert_array_equal(copy.transform(LARGE), fit.transform(LARGE))
        assert copy.score(LARGE) == fit.score(LARGE)
    ours = {text for _, text, _ in pickletools.genops(data) if str(text).startswith("sklearn_bss")}
    assert ours == {"sklearn_bss", "sklearn_bss.nonlinearities"}
    assert len(data) < LARGE.nbytes / 50


def test_a_stored_fit_still_works(ICA):
    """The files are never regenerated: a change of format needs a migration."""
    with open(SAVED / f"format_1_{ICA.__name__}.pickle", "rb") as file:
        fit, X, sources, score, interference = pickle.load(file)
    np.testing.assert_allclose(fit.transform(X), sources, atol=1e-12)
    np.testing.assert_allclose(fit.interference_, interference, rtol=0.1)
    assert fit.score(X) == pytest.approx(score, abs=0.01)
    assert fit.identifiable_.all()
    if hasattr(fit, "partial_fit"):
        np.testing.assert_allclose(fit.partial_fit(X).transform(X), sources, atol=0.3)
