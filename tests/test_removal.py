"""Removing components, and judging which to trust."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import mixture
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_bss import ComponentRemover, CubicFastICA, PiecewiseFastICA, component_stability

X, S, A = mixture(10_000, ["laplace", "uniform", "binary"], n_sensors=6, noise=0.05)


def spikiest(ica, sources):
    return (sources**4).mean(axis=0).argmax()


def test_only_the_named_component_goes(ICA):
    fit = ICA(3).fit(X + 7)
    cleaned = fit.remove_components(X + 7, fit.kurtosis_ > 1)
    assert np.abs(cleaned - (X + 7 - np.outer(S[:, 0], A[:, 0]))).mean() < 0.04
    outside = np.eye(6) - fit.mixing_ @ fit.components_
    np.testing.assert_allclose(cleaned @ outside.T, (X + 7) @ outside.T, atol=1e-10)
    np.testing.assert_array_equal(fit.remove_components(X, []), X)
    np.testing.assert_array_equal(fit.remove_components(X, [2, -1]), fit.remove_components(X, 2))


def test_the_container_comes_back():
    frame = pd.DataFrame(X.astype("float32"), columns=list("abcdef"), index=np.arange(len(X))[::-1])
    fit = PiecewiseFastICA(3, compand=True).fit(frame)
    cleaned = fit.remove_components(frame, [0])
    assert cleaned.index.equals(frame.index)
    assert cleaned.dtypes.equals(frame.dtypes)
    polars = fit.remove_components(pl.DataFrame(frame.to_dict("list")), [0])
    assert polars.columns == list("abcdef")
    np.testing.assert_allclose(polars.to_numpy(), cleaned, atol=1e-5)


@pytest.mark.parametrize("exclude", [[3], [0.5], [True], "first", None])
def test_bad_selections_are_refused(exclude):
    with pytest.raises(ValueError, match="integers from 0 to 2"):
        CubicFastICA(3).fit(X).remove_components(X, exclude)


def test_the_remover_chooses_on_each_training_fold():
    seen = []

    def select(ica, sources):
        seen.append(len(sources))
        return spikiest(ica, sources)

    pipeline = make_pipeline(ComponentRemover(PiecewiseFastICA(3), select), LinearRegression())
    removed, kept = (cross_validate(pipeline, X, S[:, k], cv=2)["test_score"] for k in (0, 1))
    assert seen == [5000] * 4
    assert removed.max() < 0.01 < 0.99 < kept.min()


def test_real_sources_are_stable_and_gaussian_ones_are_not(ICA):
    data = mixture(4000, ["laplace", "uniform"] + ["gaussian"] * 4)[0]
    fit = ICA().fit(data)
    stability = component_stability(fit, data, n_resamples=10)
    assert stability[fit.identifiable_].min() > 0.95
    assert stability[~fit.identifiable_].max() < 0.8
    np.testing.assert_allclose(
        component_stability(ICA(), data, n_resamples=10, n_jobs=2), stability
    )


def test_blocks_expose_the_false_stability_of_slow_noise():
    slow = mixture(200, ["gaussian"] * 4)[0].repeat(50, axis=0)
    by_rows = component_stability(CubicFastICA(), slow, block_size=1)
    by_blocks = component_stability(CubicFastICA(), slow)
    assert by_blocks.mean() < by_rows.mean() - 0.2
    with pytest.raises(ValueError, match="fewer than 4 blocks"):
        component_stability(CubicFastICA(), slow, block_size=5000)
