"""Fast, accurate independent component analysis as scikit-learn transformers."""

from ._estimators.fastica import CubicFastICA, PiecewiseFastICA
from ._estimators.natural_gradient import AdaptiveNaturalGradientICA

__all__ = ["AdaptiveNaturalGradientICA", "CubicFastICA", "PiecewiseFastICA"]

# Pickles name these public paths, so the private modules stay free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
