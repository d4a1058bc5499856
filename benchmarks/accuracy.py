"""Compare errors on known mixtures with scikit-learn, Picard and published figures."""

import numpy as np
from common import Picard, decibels, repeat, report, run
from sklearn.decomposition import FastICA

from sklearn_bss import AdaptiveNaturalGradientICA, CubicFastICA, PiecewiseFastICA
from sklearn_bss.datasets import BACH_JORDAN, CHAO_DOUGLAS, make_mixture
from sklearn_bss.metrics import amari_error, interference

NAMES = ["scikit-learn", "Picard", "Cubic", "Piecewise", "Natural gradient"]

# Sources, rows and runs; Bach and Jordan's errors for JADE and KGV; the Cramer-Rao bound's.
BACH_JORDAN_ROWS = [
    (2, 250, 4000, 9, 5.4, 3.4),
    (2, 1000, 2000, 4, 2.4, 1.7),
    (4, 1000, 1000, 13, 11, 5.2),
    (4, 4000, 500, 7, 4, 2.6),
    (8, 2000, 300, 22, 20, 8.5),
    (8, 4000, 200, 16, 8, 6.0),
    (16, 4000, 100, 38, 19, 12.9),
]

AWKWARD = {
    "Student t(2)": lambda rng, shape: rng.standard_t(2, shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "Pareto(1.5)": lambda rng, shape: rng.pareto(1.5, shape),
    "Log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "Gamma(4)": lambda rng, shape: rng.gamma(4, size=shape),
    "Poisson(1)": lambda rng, shape: rng.poisson(1, shape),
    "Poisson(5)": lambda rng, shape: rng.poisson(5, shape),
    "90% zeros": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.1),
    "Two levels, zero kurtosis": lambda rng, shape: rng.random(shape) < 0.2113,
    "Three levels, zero kurtosis": lambda rng, shape: rng.choice([-1, 0, 0, 0, 0, 1], shape),
    "Laplace": lambda rng, shape: rng.laplace(size=shape),
    "Logistic": lambda rng, shape: rng.logistic(size=shape),
    "Triangular": lambda rng, shape: rng.triangular(0, 0.5, 1, shape),
    "Sinusoid": lambda rng, shape: np.sin(2 * np.pi * rng.random(shape)),
}


def errors(rng, X, A, metric):
    seed = int(rng.integers(2**31))
    estimators = [FastICA(random_state=seed), Picard(extended=True, random_state=seed),
                  CubicFastICA(), PiecewiseFastICA(), AdaptiveNaturalGradientICA()]  # fmt: skip
    return [metric(estimator.fit(X).components_, A) for estimator in estimators]


def named_trial(rng, n_samples, sources, metric):
    if isinstance(sources, int):
        sources = rng.choice(BACH_JORDAN, sources)
    X, _, A = make_mixture(n_samples, sources, random_state=rng)
    return errors(rng, X, A, metric)


def bach_jordan(arguments):
    def rows():
        for m, n, n_runs, *published in BACH_JORDAN_ROWS:
            means = 100 * repeat(named_trial, n_runs, arguments.seed, n, m, amari_error).mean(0)
            yield [m, n, n_runs, *np.round(means, 2), *published]

    header = ["Sources", "Rows", "Runs", *NAMES, "JADE", "KGV", "Bound"]
    report(arguments, "bach_jordan", header, rows())


def like_sources(arguments):
    means = [
        100 * repeat(named_trial, 400, arguments.seed, 1000, [name] * 2, amari_error).mean(axis=0)
        for name in BACH_JORDAN
    ]
    rows = zip([*BACH_JORDAN, "mean"], np.round([*means, np.mean(means, axis=0)], 2))
    report(arguments, "like_sources", ["Density", *NAMES], ([name, *row] for name, row in rows))


def chao_douglas(arguments):
    runs = repeat(named_trial, 200, arguments.seed, 5000, CHAO_DOUGLAS, interference)
    summaries = {"Mean (dB)": runs.mean(axis=0), "Worst run (dB)": runs.max(axis=0)}
    rows = [[name, *decibels(values).round(1)] for name, values in summaries.items()]
    report(arguments, "chao_douglas", ["", *NAMES], rows)


def awkward_trial(rng, name, shape):
    S, A = AWKWARD[name](rng, shape), rng.standard_normal((shape[1], shape[1]))
    return errors(rng, S / S.std(axis=0) @ A.T, A, interference)


def awkward(arguments):
    shapes = [(200, 2), (500, 4)]

    def rows():
        for name in AWKWARD:
            runs = [repeat(awkward_trial, 200, arguments.seed, name, shape) for shape in shapes]
            yield [name, *decibels(np.mean(runs, axis=1))[:, [0, 3, 4]].ravel().round(1)]

    header = [f"{NAMES[i]}, {m} x {n}" for n, m in shapes for i in (0, 3, 4)]
    report(arguments, "awkward", ["Sources", *header], rows())


if __name__ == "__main__":
    run(__doc__, [bach_jordan, like_sources, chao_douglas, awkward])
