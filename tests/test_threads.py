"""A fit borrows BLAS's threads, and leaves nothing behind."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from helpers import assert_same_fit, mixture
from sklearn.model_selection import cross_val_score
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA
from sklearn_bss._engine.data import threads

X = mixture(60_000, ["laplace", "uniform"] * 5)[0]


def blas_limits():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def fitted(Estimator):
    return Estimator().fit(X)


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def limits_of_two_workers():
    """The BLAS limits that two threads see while each is at work on a tile."""
    both_are_working = threading.Barrier(2, timeout=30)

    def look(_):
        both_are_working.wait()
        return blas_limits()

    with threads.tile_threads():
        return threads.fold(look, [0, 1], list.__add__)


def test_the_same_bits_with_one_thread_or_two(ICA):
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            fit = ICA().fit(X)
            results.append((fit.components_, fit.transform(X), fit.score(X)))
    np.testing.assert_equal(*results)


def test_concurrent_fits_disturb_nothing(ICA):
    limits, expected = blas_limits(), fitted(ICA)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(fitted, [ICA] * 6))
        assert blas_limits() == limits
    fits += joblib.Parallel(2)(joblib.delayed(fitted)(ICA) for _ in range(2))
    for fit in fits:
        assert_same_fit(fit, expected, atol=1e-5)


def test_cross_validation_on_threads_restores_the_limit():
    limits = blas_limits()
    with joblib.parallel_config("threading"):
        cross_val_score(CubicFastICA(), X, n_jobs=2)
    assert blas_limits() == limits


def test_another_thread_can_set_the_limit_after_a_fit():
    def lowered():
        with threadpool_limits(1):
            return set(blas_limits())

    fitted(CubicFastICA)
    assert in_another_thread(lowered) <= {1}


def test_a_limit_held_by_another_thread_survives_a_fit():
    with threadpool_limits(2):
        limits = blas_limits()
        in_another_thread(lambda: fitted(CubicFastICA))
        assert blas_limits() == limits


def test_every_worker_has_one_blas_thread():
    with threadpool_limits(2):
        assert set(limits_of_two_workers()) <= {1}


def test_blas_keeps_its_threads_for_large_matrices():
    limits = blas_limits()
    with threads.tile_threads(side=threads.LARGE_SIDE):
        assert blas_limits() == limits


def test_tiles_are_shared_out_where_blas_cannot_be_seen(monkeypatch):
    monkeypatch.setattr(threads, "_libraries", lambda: ThreadpoolController().select(prefix=[]))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    assert len(limits_of_two_workers()) == 2 * len(blas_limits())


def fit_in_child(_):
    return blas_limits(), fitted(PiecewiseFastICA).components_


def fork_during_a_fit():
    limits = blas_limits()
    with threads.tile_threads(), multiprocessing.get_context("fork").Pool(1) as pool:
        return limits, *pool.apply_async(fit_in_child, [None]).get(timeout=60)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_process_forked_during_a_fit_starts_clean():
    # In a new interpreter: other tests start JAX, whose threads make a fork unsafe.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        limits, inherited, components = pool.submit(fork_during_a_fit).result(timeout=120)
    assert inherited == limits
    np.testing.assert_array_equal(components, fitted(PiecewiseFastICA).components_)


def test_ctrl_c_leaves_the_fit_the_threads_and_the_limits_as_they_were(request):
    # A process in the background inherits a handler that ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    fit = AdaptiveNaturalGradientICA().fit(X[:2000])
    expected, limits, running = fit.components_, blas_limits(), set(threading.enumerate())
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        fit.set_params(mu=1e-6, tol=0, max_iter=10**5).fit(X)
    timer.join()
    assert fit.components_ is expected
    assert blas_limits() == limits
    assert set(threading.enumerate()) <= running
