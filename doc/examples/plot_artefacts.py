"""
Removing an artefact
====================

Simulated blinks reach the front electrodes. They make one very spiky component, which is found,
checked for stability and subtracted.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_bss import PiecewiseFastICA, component_stability
from sklearn_bss.plotting import PatternsDisplay

rng = np.random.default_rng(0)
channels = ["Fp1", "Fp2", "F3", "F4", "C3", "C4"]
time = np.arange(6000) / 100
rhythms = np.sin(np.outer(time, [21, 38, 61, 67, 113]) + rng.normal(0, 0.1, (6000, 5)).cumsum(0))
brain = rhythms @ rng.normal(0, 8, (5, 6))
blinks = np.exp(-(((time[:, None] - np.arange(1, 60, 3.1)) / 0.1) ** 2)).sum(axis=1)
X = brain + np.outer(blinks, [200, 190, 80, 75, 20, 20])

ica = PiecewiseFastICA().fit(X)
blink = ica.kurtosis_.argmax()
print(f"Reproducibility: {component_stability(ica, X, block_size=300)[blink]:.3f}")
cleaned = ica.remove_components(X, blink)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
left.plot(time[:600], X[:600, 0], label="Recorded")
left.plot(time[:600], cleaned[:600, 0], label="Cleaned")
left.set(xlabel="Time (s)", ylabel="Fp1 (microvolts)")
left.legend()
PatternsDisplay.from_estimator(ica, feature_names=channels, ax=right)
plt.show()
