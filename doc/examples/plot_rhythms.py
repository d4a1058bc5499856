"""
Separating Gaussian rhythms
===========================

Four rhythms are made by filtering Gaussian noise. Their values cannot tell them apart, but their
spectra can.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

from sklearn_bss import AdaptiveNaturalGradientICA

rng, rate = np.random.default_rng(0), 200
filters = [signal.iirpeak(frequency, Q=5, fs=rate) for frequency in (4, 9, 16, 28)]
S = np.column_stack([signal.lfilter(*each, rng.normal(size=20_000)) for each in filters])
X = S @ rng.normal(size=(4, 4))

figure, panels = plt.subplots(1, 2, figsize=(8, 3), layout="constrained", sharey=True)
for panel, temporal in zip(panels, (False, True)):
    sources = AdaptiveNaturalGradientICA(temporal=temporal).fit_transform(X)
    panel.semilogy(*signal.welch(sources, rate, nperseg=512, axis=0))
    panel.set(title=f"temporal={temporal}", xlabel="Frequency (Hz)", xlim=(1, 40), ylim=(1e-4, 1))
panels[0].set_ylabel("Power of each component")
plt.show()
