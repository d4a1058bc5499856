"""Sparse input gives the dense fit's result, and is never made dense whole."""

import tracemalloc

import numpy as np
import pytest
from helpers import assert_same_fit, may_have_outliers, mixture
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from sklearn_bss import (
    AdaptiveNaturalGradientICA,
    CubicFastICA,
    PiecewiseFastICA,
    component_stability,
)
from sklearn_bss._engine.data.rows import LocalRows
from sklearn_bss._engine.prepare.covariance import measure_covariance


def table(n_rows=3000):
    """As from a ColumnTransformer: numbers, one with an offset, beside one-hot columns."""
    categories = np.random.default_rng(0).integers(6, size=(n_rows, 1))
    numbers = mixture(n_rows)[0] + [0, 0, 0, 1e4]
    return sparse.hstack([numbers, OneHotEncoder().fit_transform(categories)], format="csr")


def counts(n_rows, n_columns, k=4):
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, size=(n_rows, k)) @ (rng.random((k, n_columns)) < 0.01)
    return sparse.csr_array(rng.poisson(rates + 0.002).astype("int32"))


@given(st.integers(0, 2**32 - 1), st.floats(0.1, 1), st.sampled_from([1, 1e-150, 1e150]))
def test_the_moments_of_sparse_columns(seed, density, unit):
    rng = np.random.default_rng(seed)
    dense = (
        (rng.normal(size=(40, 5)) + np.array([0, 3, 1e6, 0, 0]))
        * (rng.random((40, 5)) < density)
        * unit
    )
    dense[:, 4], weights = 0, rng.uniform(0.5, 2, 40)
    found = measure_covariance(LocalRows(sparse.csr_array(dense), weights), correlate=False)
    expected = np.cov(dense.T / unit, aweights=weights, ddof=0).diagonal() ** 0.5 * unit
    np.testing.assert_allclose(found.deviation, expected, rtol=1e-8)


@pytest.mark.parametrize("hold", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_every_method_agrees_with_the_dense_form(ICA, hold):
    X, dense, weights = hold(table()), table().toarray(), np.arange(3000) % 3
    fit = ICA().fit(X, sample_weight=weights)
    assert_same_fit(fit, ICA().fit(dense, sample_weight=weights), atol=1e-6)
    for method in (
        fit.transform,
        fit.score_samples,
        fit.score,
        lambda Z: fit.remove_components(Z, 0),
    ):
        np.testing.assert_allclose(method(X), method(dense), atol=1e-7)
    np.testing.assert_array_equal(X.toarray(), dense)


@may_have_outliers
@pytest.mark.parametrize("glitch", [0, 500])
def test_a_truncated_reduction_agrees_with_the_dense_form(glitch):
    X = counts(2500, 2100).tolil()
    X[7, ::50] = glitch
    fit, dense = PiecewiseFastICA(4).fit(X), PiecewiseFastICA(4).fit(X.toarray())
    assert_same_fit(fit, dense, atol=1e-6)
    assert ([7, 8] in fit.outlier_spans_.tolist()) == bool(glitch)
    assert fit.score(X) == pytest.approx(dense.score(X.toarray()))


@may_have_outliers
@pytest.mark.parametrize("shape", [(8000, 4000), (600, 60_000)])
def test_memory_is_far_below_the_dense_size(shape):
    X = counts(*shape)
    tracemalloc.start()
    CubicFastICA(4).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * 8 * shape[0] * shape[1]


def test_duplicate_entries_add_up_and_the_input_keeps_them():
    X = counts(2100, 2100)
    halves = X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr
    doubled = sparse.csr_array(halves, X.shape)
    fits = [CubicFastICA(4, robust=False).fit(each) for each in (X, doubled)]
    assert fits[0].score(X) == pytest.approx(fits[1].score(doubled))
    assert doubled.nnz == 2 * X.nnz


def test_nan_is_named():
    X = table()
    fit = CubicFastICA().fit(X)
    X.data[5] = np.nan
    for method in fit.fit, fit.transform, fit.score:
        with pytest.raises(ValueError, match="NaN"):
            method(X)


def test_streams_and_stability():
    X = table()
    first, second = (
        AdaptiveNaturalGradientICA(4).partial_fit(Z[:2000]).partial_fit(Z[2000:])
        for Z in (X, X.toarray())
    )
    assert_same_fit(first, second, atol=1e-6)
    assert component_stability(CubicFastICA(4), X, n_resamples=2).min() > 0.9
