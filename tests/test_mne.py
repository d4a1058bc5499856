"""The ICA object is tested with MNE itself."""

import numpy as np
import pytest
from helpers import mixture, worst_correlation

from sklearn_bss import CubicFastICA, PiecewiseFastICA

mne = pytest.importorskip("mne")
fit_ica = pytest.importorskip("sklearn_bss.mne").fit_ica
mne.set_log_level("warning")

EEG = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "P3", "P4"]
X, S, A = mixture(12_000, ["e", "laplace", "uniform", "binary"], n_sensors=8, noise=0.03)


def recording(types="eeg", units=1e-5):
    kinds = [types] * 8 if isinstance(types, str) else types
    info = mne.create_info([*EEG, "EOG", "STI"], 200, [*kinds, "eog", "stim"])
    raw = mne.io.RawArray(np.c_[X * units, 1e-4 * S[:, 0], np.zeros(len(X))].T, info)
    return raw.filter(0.2, None, method="iir", picks=[*EEG, "EOG"])


def test_the_whole_workflow(ICA, tmp_path, monkeypatch):
    # MNE inspects this function, and cannot when an older SciPy has wrapped it for the array API.
    monkeypatch.delattr("scipy.spatial.distance.rel_entr", raising=False)
    raw = recording().set_montage("biosemi64")
    before, ica = raw.get_data(), fit_ica(raw, ICA(4))
    np.testing.assert_array_equal(raw.get_data(), before)
    assert type(ica) is mne.preprocessing.ICA
    sources = ica.get_sources(raw).get_data().T
    assert worst_correlation(S, sources) > 0.99
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), before, atol=1e-15)

    ica.exclude = ica.find_bads_eog(raw, measure="correlation", threshold=0.9)[0]
    assert abs(np.corrcoef(sources[:, ica.exclude[0]], S[:, 0])[0, 1]) > 0.99
    cleaned, data = ica.apply(raw.copy()).get_data(EEG).T, before[:8].T
    expected = ICA(4).fit(data).remove_components(data, ica.exclude)
    np.testing.assert_allclose(cleaned, expected, atol=1e-9)

    ica.save(tmp_path / "fit-ica.fif")
    loaded = mne.preprocessing.read_ica(tmp_path / "fit-ica.fif")
    np.testing.assert_allclose(loaded.apply(raw.copy()).get_data(EEG).T, cleaned, atol=1e-10)
    assert len(ica.plot_components(show=False).axes) == 4
    assert ica.get_explained_variance_ratio(raw)["eeg"] > 0.99
    assert "4" in ica._repr_html_()


@pytest.mark.filterwarnings("ignore:.*(did not converge|projection vector)")
@pytest.mark.parametrize("picks", [None, "eeg", ["eeg", "eog"], EEG[:7], slice(1, 7)])
def test_channels_spans_and_projectors_are_treated_as_by_mne(picks):
    raw = recording(["eeg"] * 5 + ["mag"] * 3, [1e-5] * 5 + [1e-13] * 3)
    raw.set_eeg_reference(projection=True).apply_proj()
    raw.info["bads"] = ["F3"]
    raw.set_annotations(mne.Annotations([5], [10], ["BAD_noise"]))
    ours = fit_ica(raw, CubicFastICA(3), picks)
    theirs = mne.preprocessing.ICA(3, max_iter=5, method="infomax").fit(raw, picks)
    assert (ours.ch_names, ours.n_samples_) == (theirs.ch_names, theirs.n_samples_)
    np.testing.assert_allclose(ours.pre_whitener_, theirs.pre_whitener_)
    np.testing.assert_allclose(ours.pca_mean_, theirs.pca_mean_, atol=1e-12)
    np.testing.assert_allclose(
        ours.pca_explained_variance_, theirs.pca_explained_variance_, atol=1e-9
    )
    np.testing.assert_allclose(
        *(ica.apply(raw.copy()).get_data() for ica in (ours, theirs)), atol=1e-16
    )


def test_an_average_reference_gives_no_ghost():
    raw = recording().set_eeg_reference()
    ica = fit_ica(raw)
    assert ica.n_components_ == 7
    np.testing.assert_allclose(ica.get_sources(raw).get_data().std(axis=1), 1)
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), raw.get_data(), atol=1e-15)


def test_epochs(ICA, tmp_path):
    epochs = mne.make_fixed_length_epochs(recording(), 2, preload=True)
    ica = fit_ica(epochs, ICA(4))
    assert worst_correlation(S, np.hstack(ica.get_sources(epochs).get_data()).T) > 0.99
    ica.save(tmp_path / "fit-ica.fif")
    assert mne.preprocessing.read_ica(tmp_path / "fit-ica.fif").current_fit == "epochs"
    spatial_filter = mne.decoding.UnsupervisedSpatialFilter(ICA(4))
    assert (
        worst_correlation(S, np.hstack(spatial_filter.fit_transform(epochs.get_data(EEG))).T) > 0.99
    )


def test_refusals():
    with pytest.raises(TypeError, match="Raw or Epochs"):
        fit_ica(X)
    with pytest.raises(ValueError, match="stim"):
        fit_ica(recording(), PiecewiseFastICA(), "all")


def test_picks_in_another_order_remove_the_same_source():
    raw = recording()
    fits = fit_ica(raw, CubicFastICA(4), EEG), fit_ica(raw, CubicFastICA(4), EEG[::-1])
    np.testing.assert_array_equal(*(ica.apply(raw.copy(), exclude=[0]).get_data() for ica in fits))
