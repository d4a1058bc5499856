import os

os.environ["SCIPY_ARRAY_API"] = (
    "1"  # scikit-learn's array API dispatch needs it before SciPy loads.
)
os.environ["MPLBACKEND"] = "agg"

import pytest
from hypothesis import HealthCheck, settings

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(params=[CubicFastICA, PiecewiseFastICA, AdaptiveNaturalGradientICA])
def ICA(request):
    return request.param
