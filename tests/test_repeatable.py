"""The same answer every time, and nothing left behind."""

import io
import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import assert_same_fit, mixture

LARGE = mixture(60_000, ["laplace", "uniform"] * 5)[0]
SAVED = Path(__file__).with_name("saved_fits")


@pytest.mark.parametrize("n_samples", [4000, 60_000])
def test_seeds_and_row_orders_agree(ICA, n_samples):
    X = mixture(n_samples)[0]
    for seed in range(3):
        shuffled = np.random.default_rng(seed).permutation(X)
        assert_same_fit(ICA(random_state=seed).fit(shuffled), ICA().fit(X), atol=1e-3)


def test_pickles_are_exact_small_and_name_only_public_paths(ICA):
    fit, file = ICA().fit(LARGE), io.BytesIO()
    data = pickle.dumps(fit)
    joblib.dump(fit, file)
    for copy in (pickle.loads(data), joblib.load(io.BytesIO(file.getvalue()))):
        np.testing.assert_array_equal(copy.transform(LARGE), fit.transform(LARGE))
        assert copy.score(LARGE) == fit.score(LARGE)
    ours = {text for _, text, _ in pickletools.genops(data) if str(text).startswith("sklearn_bss")}
    assert ours == {"sklearn_bss", "sklearn_bss.nonlinearities"}
    assert len(data) < LARGE.nbytes / 50


def test_a_stored_fit_still_works(ICA):
    """The files are never regenerated: a change of format needs a migration."""
    with open(SAVED / f"format_1_{ICA.__name__}.pickle", "rb") as file:
        fit, X, sources, score, interference = pickle.load(file)
    np.testing.assert_allclose(fit.transform(X), sources, atol=1e-12)
    np.testing.assert_allclose(fit.interference_, interference, rtol=0.1)
    assert fit.score(X) == pytest.approx(score, abs=0.01)
    assert fit.identifiable_.all()
    if hasattr(fit, "partial_fit"):
        np.testing.assert_allclose(fit.partial_fit(X).transform(X), sources, atol=0.3)
