"""Fast, accurate independent component analysis as scikit-learn transformers."""

from ._estimators.fastica import CubicFastICA, PiecewiseFastICA
from ._estimators.natural_gradient import AdaptiveNaturalGradientICA
from ._estimators.remover import ComponentRemover
from ._estimators.stability import component_stability

__all__ = [
    "AdaptiveNaturalGradientICA",
    "ComponentRemover",
    "CubicFastICA",
    "PiecewiseFastICA",
    "component_stability",
]

# Pickles name these public paths, so the private modules stay free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
