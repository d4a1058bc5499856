import numpy as np
import pytest
from scipy import stats

from sklearn_bss import datasets, metrics

C = np.array([[0.1, -2.0], [1.0, 0.5]])


def test_errors_by_hand():
    rows, columns = np.array([0.05, 0.5]), np.array([0.1, 0.25])
    assert metrics.row_interference(C) == pytest.approx(rows @ rows)
    assert metrics.interference(C) == pytest.approx((rows @ rows + columns @ columns) / 4)
    assert metrics.amari_error(C) == pytest.approx((rows.sum() + columns.sum()) / 4)
    assert metrics.amari_error(np.ones((5, 5))) == 4


@pytest.mark.parametrize(
    "metric", [metrics.interference, metrics.row_interference, metrics.amari_error]
)
def test_a_separation_has_no_error_in_any_order_sign_or_scale(metric):
    assert metric(np.linalg.inv(C)[::-1] * [[3], [-2]], C) == pytest.approx(0, abs=1e-14)
    with pytest.raises(ValueError, match="row of zeros"):
        metric([[1, 0], [0, 0]])


def test_mutual_information_reduction_of_correlated_gaussians():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 100_000)
    removed = metrics.mutual_information_reduction([[1, 1], [5, -5]], X)
    assert removed == pytest.approx(-np.log2(1 - 0.8**2) / 2, abs=0.01)
    with pytest.raises(ValueError, match="square"):
        metrics.mutual_information_reduction([[1, 1]], X)


def test_matching_undoes_a_shuffle():
    S = datasets.make_sources(500, random_state=0)
    order, correlation = metrics.match_components(S[:, :3], S[:, [5, 2, 0, 1]] * [1, -2, 3, -1])
    np.testing.assert_array_equal(order, [2, 3, 1])
    np.testing.assert_allclose(correlation, [1, -1, -1])


# Closed forms, to two decimals.
@pytest.mark.parametrize(
    ("name", "kurtosis"),
    [("binary", -2), ("four-level", -1.36), ("difficult", 1.13), ("b", 3), ("c", -1.2), ("e", 6),
     ("f", -1.16), ("g", -1.68), ("h", -0.74), ("i", -0.5)],
)  # fmt: skip
def test_kurtoses(name, kurtosis):
    source = datasets.make_sources(500_000, [name], random_state=0)[:, 0]
    assert stats.kurtosis(source) == pytest.approx(kurtosis, rel=0.04)


def test_sources_are_standardised_and_mixed_as_returned():
    X, S, A = datasets.make_mixture(200_000, datasets.BACH_JORDAN, n_sensors=20, random_state=0)
    np.testing.assert_allclose(S.mean(axis=0), 0, atol=0.01)
    np.testing.assert_allclose(np.cov(S.T), np.eye(18), atol=0.05)
    np.testing.assert_allclose(X, S @ A.T)
    assert np.linalg.cond(A) <= 2
    with pytest.raises(ValueError, match="laplace"):
        datasets.make_sources(10, ["cauchy"])
