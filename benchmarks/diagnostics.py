"""Check the diagnostics, and n_components="auto", against the truth."""

import numpy as np
from common import decibels, load_eeg, mixed_audio, repeat, report, run
from scipy import ndimage, signal

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA
from sklearn_bss.datasets import make_sources

ESTIMATORS = {
    "Cubic": CubicFastICA,
    "Piecewise": PiecewiseFastICA,
    "Natural gradient": AdaptiveNaturalGradientICA,
}
SIX = ["laplace", "uniform"] * 3


def low_passed(X, cutoff):
    return signal.sosfiltfilt(signal.butter(4, cutoff, output="sos"), X, axis=0)


def shifted(rng, S):
    """Shifts in time make real signals independent, and keep all else about them."""
    return np.column_stack([np.roll(source, rng.integers(len(S))) for source in S.T])


def drawn(rng, name, recordings):
    if name in recordings:
        return shifted(rng, recordings[name])
    S = make_sources(4000, SIX, random_state=rng)
    return {
        "Independent rows": lambda: S,
        "Oversampled 10 times": lambda: signal.resample(S, 40_000),
        "Rows repeated 50 times": lambda: S[:1000].repeat(50, axis=0),
        "Smoothed spikes": lambda: low_passed(rng.standard_t(3, (40_000, 6)), 0.1),
    }[name]()


def interference_trial(rng, name, recordings):
    S = drawn(rng, name, recordings)
    A, results = rng.standard_normal((S.shape[1],) * 2), []
    for Estimator in ESTIMATORS.values():
        fit = Estimator().fit(S / S.std(axis=0) @ A.T)
        power = (fit.components_ @ A) ** 2
        results += [np.mean(power.sum(axis=1) / power.max(axis=1) - 1), fit.interference_.mean()]
    return results


def real_sources(arguments):
    if arguments.data is None:
        return {}
    audio, eeg = mixed_audio(arguments.data, 0)[1], load_eeg(arguments.data)
    components = PiecewiseFastICA().fit_transform(eeg)[:, :16]
    return {"Ten sounds": audio, "Four voices": audio[:, :4], "EEG components": components}


def interference(arguments):
    recordings = real_sources(arguments)
    names = [
        "Independent rows",
        "Oversampled 10 times",
        "Rows repeated 50 times",
        "Smoothed spikes",
    ]

    def rows():
        for name in [*names, *recordings]:
            n_runs = 8 if name in recordings else 40
            runs = repeat(interference_trial, n_runs, arguments.seed, name, recordings)
            yield [name, *decibels(runs.mean(axis=0)).round(1)]

    header = [f"{name}: {part}" for name in ESTIMATORS for part in ("true", "claimed")]
    report(arguments, "interference", ["Sources", *header], rows())


def spiked(rng):
    S = rng.standard_normal((50_000, 4))
    return S + 25 * (rng.random(S.shape) < 2e-4)


NOISES = {
    "White, 2": lambda rng: rng.standard_normal((2000, 2)),
    "White, 16": lambda rng: rng.standard_normal((5000, 16)),
    "Low-passed, 16": lambda rng: low_passed(rng.standard_normal((21_000, 16)), 0.1)[500:-500],
    "Slow drift, 6": lambda rng: signal.lfilter(
        [1], [1, -0.99], rng.standard_normal((20_000, 6)), 0
    ),
    "Resonant, 4": lambda rng: signal.lfilter(
        [1], [1, -1.6, 0.98], rng.standard_normal((20_000, 4)), 0
    ),
    "Blurred images, 6": lambda rng: ndimage.gaussian_filter(
        rng.standard_normal((150, 150, 6)), (3, 3, 0), mode="wrap"
    ).reshape(-1, 6),
}
SIGNALS = {
    "Rare spikes in noise": spiked,
    "Tones": lambda rng: np.sin(np.arange(10_000)[:, None] * rng.uniform(0.1, 1, 3)),
}


def identifiable_trial(rng, name, recordings):
    S = shifted(rng, recordings[name]) if name in recordings else (NOISES | SIGNALS)[name](rng)
    X = S @ rng.standard_normal((S.shape[1],) * 2)
    flags = [Estimator().fit(X).identifiable_ for Estimator in ESTIMATORS.values()]
    return [each.any() if name in NOISES else not each.all() for each in flags]


def identifiable(arguments):
    recordings = real_sources(arguments)
    recordings.pop("EEG components", None)  # Nobody knows which of those are Gaussian.

    def rows():
        for name in [*NOISES, *SIGNALS, *recordings]:
            n_runs = 8 if name in recordings else 100
            errors = repeat(identifiable_trial, n_runs, arguments.seed, name, recordings)
            kind = "Noise passes" if name in NOISES else "A source fails"
            yield [name, kind, n_runs, *(f"{rate:.0%}" for rate in errors.mean(axis=0))]

    report(arguments, "identifiable", ["Sources", "Error", "Fits", *ESTIMATORS], rows())


def counting_trial(rng, kind):
    k, n_sensors = rng.integers(2, 21), rng.integers(24, 201)
    S, noise = rng.laplace(size=(10_000, k)), rng.standard_normal((10_000, n_sensors))
    S = S if kind == "Independent rows" else low_passed(S, 0.2)
    noise = low_passed(noise, 0.2) if kind == "Sources and noise low-passed" else noise
    clean = S @ rng.standard_normal((k, n_sensors))
    X = clean + noise / noise.std() * clean.std() * 10 ** -rng.uniform(0.5, 1.5)
    return CubicFastICA("auto").fit(X).n_components_ == k


def counting(arguments):
    kinds = ["Independent rows", "Sources low-passed", "Sources and noise low-passed"]
    rows = (
        [kind, f"{repeat(counting_trial, 100, arguments.seed, kind).mean():.0%}"] for kind in kinds
    )
    report(arguments, "counting", ["Data", "Right"], rows)


if __name__ == "__main__":
    run(__doc__, [interference, identifiable, counting])
