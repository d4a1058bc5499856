"""Fit all three estimators, with default settings, on real recordings beside their peers."""

import numpy as np
from common import Picard, interference_db, load_eeg, mixed_audio, report, run, seconds, timed
from sklearn.decomposition import FastICA

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA
from sklearn_bss.metrics import match_components, mutual_information_reduction


def fits(X, seed):
    for name, estimator in {
        "scikit-learn": FastICA(max_iter=1000, random_state=seed),
        "Picard": Picard(random_state=seed),
        "CubicFastICA": CubicFastICA(),
        "PiecewiseFastICA": PiecewiseFastICA(),
        "AdaptiveNaturalGradientICA": AdaptiveNaturalGradientICA(),
    }.items():
        time, _ = timed(lambda estimator=estimator: estimator.fit(X))
        yield estimator, [name, seconds(time), getattr(estimator, "converged_", "")]


def folder(arguments):
    if arguments.data is None:
        raise SystemExit("Name the folder of the recordings with --data.")
    return arguments.data


def eeg(arguments):
    X = load_eeg(folder(arguments))
    rows = (
        [*row, f"{mutual_information_reduction(fit.components_, X):.3f}"]
        for fit, row in fits(X, arguments.seed)
    )
    report(arguments, "eeg", ["Estimator", "Time", "Converged", "Bits removed a sample"], rows)


def audio(arguments):
    X, S, A = mixed_audio(folder(arguments), arguments.seed)

    def rows():
        for fit, row in fits(X, arguments.seed):
            worst = np.abs(match_components(S, X @ fit.components_.T)[1]).min()
            yield [*row, f"{interference_db(fit, A):.1f}", f"{worst:.4f}"]

    header = ["Estimator", "Time", "Converged", "Interference (dB)", "Worst correlation"]
    report(arguments, "audio", header, rows())


if __name__ == "__main__":
    run(__doc__, [eeg, audio])
