"""
Quick start
===========

Separate one mixture with all three estimators and with scikit-learn's FastICA, then tune a knee
without labels.
"""

from time import perf_counter

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.model_selection import GridSearchCV

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA
from sklearn_bss.datasets import CHAO_DOUGLAS, make_mixture
from sklearn_bss.metrics import interference

X, S, A = make_mixture(100_000, CHAO_DOUGLAS * 3, random_state=0)
print(f"{X.shape[1]} sources, {len(X):,} rows. Lower interference is better.\n")

for ica in (
    CubicFastICA(),
    PiecewiseFastICA(),
    AdaptiveNaturalGradientICA(),
    FastICA(random_state=0),
):
    times = []
    for _ in range(2):  # The first call also pays for warming up.
        start = perf_counter()
        ica.fit(X)
        times.append(perf_counter() - start)
    decibels = 10 * np.log10(interference(ica.components_, A))
    print(f"{type(ica).__name__:28}{decibels:6.1f} dB{min(times):8.2f} s")

print()
for source in ("laplace", "uniform"):
    X, S, A = make_mixture(5000, [source] * 8, random_state=0)
    search = GridSearchCV(PiecewiseFastICA(), {"theta": [0.25, 1.0, 1.5]}).fit(X)
    print(f"For {source} sources, a search without labels picks {search.best_params_}")
