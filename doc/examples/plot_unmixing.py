"""
Unmixing signals
================

Four sensors each hear a blend of a tone, a square wave, a sawtooth and bursts of noise.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

from sklearn_bss import AdaptiveNaturalGradientICA
from sklearn_bss.plotting import NonlinearityDisplay, SourcesDisplay

rng = np.random.default_rng(0)
time = np.arange(2000) / 200
bursts = rng.normal(size=len(time)) * np.sin(1.3 * time) ** 8
S = np.c_[np.sin(9 * time), signal.square(4.1 * time), signal.sawtooth(6.7 * time), 3 * bursts]
X = (S + 0.05 * rng.normal(size=S.shape)) @ rng.normal(size=(4, 4))

ica = AdaptiveNaturalGradientICA().fit(X)

figure, (above, below) = plt.subplots(2, figsize=(8, 5), layout="constrained", sharex=True)
SourcesDisplay(X, range(4), sampling_rate=200).plot(above)
above.set(ylabel="Sensor", xlabel="")
SourcesDisplay.from_estimator(ica, X, sampling_rate=200, ax=below)

# %%
# Each source was given a nonlinearity that suits its histogram.
NonlinearityDisplay.from_estimator(ica)
plt.show()
