"""The estimators keep scikit-learn's contract."""

import pytest
from sklearn.utils import estimator_checks
from sklearn_bss import *

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@estimator_checks.parametrize_with_checks(
    [
        CubicFastICA(),
        PiecewiseFastICA(),
        AdaptiveNaturalGradientICA(),
        CubicFastICA(algorithm="deflation"),
        PiecewiseFastICA(mu=255, compand=True),
    ]
)
def test_checks(estimator, check):
    check(estimator)
