"""Time epochs, sparse arrays, Dask data frames and MNE's objects beside the plain array."""

from functools import partial

import dask.dataframe as dd
import mne
import numpy as np
import pandas as pd
from common import peak_memory, report, run, seconds, synthetic, timed
from scipy import sparse
from sklearn.decomposition import PCA

from sklearn_bss import PiecewiseFastICA
from sklearn_bss.mne import fit_ica


def topics(rng, n_rows, n_columns, density, n_topics):
    """Counts, as of words in texts or of genes in cells."""
    words = rng.dirichlet(np.full(n_columns, 0.3), n_topics)
    lengths = 0.975 * density * n_columns * rng.lognormal(0, 0.4, (n_rows, 1))
    counts = rng.poisson(rng.dirichlet(np.full(n_topics, 0.1), n_rows) * lengths)
    rows = [np.repeat(np.arange(n_rows, dtype="int32"), each) for each in counts.T]
    columns = [rng.choice(n_columns, len(r), p=p).astype("int32") for r, p in zip(rows, words)]
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(places[0])), places), (n_rows, n_columns))


def beside_arrays(arguments):
    mne.set_log_level("error")
    X = synthetic(32, 500_000, arguments.seed)[0]
    epochs = np.ascontiguousarray(X.reshape(-1, 500, 32).mT)
    counts = topics(np.random.default_rng(arguments.seed), 20_000, 3000, 0.02, 10)
    info = mne.create_info(32, 250, "eeg")

    def ratios(held, plain, k=None):
        fit = PiecewiseFastICA(k).fit(plain)
        methods = PiecewiseFastICA(k).fit, lambda Z: np.asarray(fit.transform(Z)), fit.score
        times = [[timed(partial(call, Z), budget=1)[0] for Z in (held, plain)] for call in methods]
        return [round(ours / base, 2) for ours, base in times]

    def rows():
        yield ["Epochs", *ratios(epochs, X)]
        yield ["Dask DataFrame", *ratios(dd.from_pandas(pd.DataFrame(X), 4).persist(), X)]
        yield ["Sparse", *ratios(counts, counts.toarray(), 10)]
        base = timed(partial(PiecewiseFastICA().fit, X))[0]
        raw = mne.io.RawArray(X.T, info)
        for name, call in {
            "fit_ica on a Raw": partial(fit_ica, raw),
            "The same with reject": partial(fit_ica, raw, reject={"eeg": 1e3}),
            "fit_ica on Epochs": partial(fit_ica, mne.EpochsArray(epochs, info)),
        }.items():
            yield [name, round(timed(call)[0] / base, 2), "", ""]

    report(arguments, "containers", ["Input", "fit", "transform", "score"], rows())


def large_sparse(arguments):
    X = topics(np.random.default_rng(arguments.seed), 100_000, 20_000, 0.02, 50)

    def rows():
        for estimator in PiecewiseFastICA(50), PCA(50, random_state=0):
            fit = partial(estimator.fit, X)
            took, peak = timed(fit)[0], peak_memory(fit) / 1e9
            variance = estimator.explained_variance_ratio_.sum()
            yield [type(estimator).__name__, seconds(took), f"{peak:.2f} GB", f"{variance:.5f}"]

    report(arguments, "sparse", ["Estimator", "Time", "Memory", "Share of the variance"], rows())


if __name__ == "__main__":
    run(__doc__, [beside_arrays, large_sparse])
