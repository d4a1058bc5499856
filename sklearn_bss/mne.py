"""Fit on MNE's Raw or Epochs, and carry on in MNE. Needs the ``mne`` extra."""

from copy import deepcopy
from typing import Any

import mne
import numpy as np
from sklearn.base import clone

from ._estimators.base import BaseICA
from ._estimators.fastica import BaseFastICA, PiecewiseFastICA
from ._estimators.messages import warn
from ._estimators.remover import check_is_ica

__all__ = ["fit_ica"]


def fit_ica(
    inst: Any,
    estimator: BaseICA | None = None,
    picks: Any = None,
    *,
    decim: int | None = None,
    reject_by_annotation: bool = True,
) -> Any:
    """Fit one of our estimators, and return it as an :class:`mne.preprocessing.ICA`.

    As in MNE's own fit, active projectors are applied and each channel type is scaled to unit
    variance first.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        The recording, high-pass filtered. It is not changed.
    estimator : estimator, default=PiecewiseFastICA()
        It is cloned.
    picks : str, list or slice, optional
        Channel types, names or indices. By default, the data channels. Bad channels are left out
        unless they are named.
    decim : int, optional
        Use only every `decim`-th sample.
    reject_by_annotation : bool, default=True
        Whether to leave out the spans of a Raw that are annotated as bad.

    Returns
    -------
    ica : mne.preprocessing.ICA
        Its ``method`` is "fastica" or "infomax", since MNE reads back no names but its own.
    """
    estimator = PiecewiseFastICA() if estimator is None else estimator
    check_is_ica(estimator)
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if not is_raw and not isinstance(inst, mne.BaseEpochs):
        raise TypeError(f"inst must be an MNE Raw or Epochs; got {type(inst).__name__}.")
    if np.isclose(inst.info["highpass"], 0):
        warn("The data have not been high-pass filtered. Slow drifts spoil ICA: filter at 1 Hz.")

    indices = _channel_indices(inst.info, picks)
    info = mne.pick_info(inst.info, indices)
    if is_raw:
        omit = "omit" if reject_by_annotation else None
        data = inst.get_data(indices, reject_by_annotation=omit)[:, ::decim]
    else:
        data = np.hstack(inst.get_data(picks=indices)[:, :, ::decim])
    data = _projected(data, info)
    types, scales = np.array(info.get_channel_types()), np.empty((len(data), 1))
    for kind in set(types):
        scales[types == kind] = data[types == kind].std() or 1
    X = (data / scales).T
    fitted = clone(estimator).fit(X)

    method = "fastica" if isinstance(fitted, BaseFastICA) else "infomax"
    ica = mne.preprocessing.ICA(method=method, max_iter=fitted.max_iter)
    ica.n_components = ica.n_components_ = k = fitted.n_components_
    ica.info, ica.ch_names, ica.pre_whitener_ = info, info["ch_names"], scales
    ica.pca_mean_ = fitted.mean_
    ica.pca_components_, ica.pca_explained_variance_ = _principal_axes(X, fitted.mixing_)
    ica.unmixing_matrix_ = fitted.components_ @ ica.pca_components_[:k].T
    ica.mixing_matrix_ = ica.pca_components_[:k] @ fitted.mixing_
    ica.n_samples_, ica.n_iter_ = len(X), fitted.n_iter_
    ica.reject_ = None if is_raw else deepcopy(inst.reject)
    ica.current_fit = "raw" if is_raw else "epochs"
    ica._update_ica_names()
    return ica


def _channel_indices(info: Any, picks: Any) -> list[int]:
    def names(picks: Any, exclude: Any) -> list[str]:
        empty = mne.io.RawArray(np.zeros((info["nchan"], 1)), info.copy(), verbose="error")
        return empty.pick(picks, exclude=exclude, verbose="error").ch_names

    kinds = dict(zip(info["ch_names"], info.get_channel_types()))
    chosen = [
        name
        for name in names("data" if picks is None else picks, "bads")
        if kinds[name] != "ref_meg"
    ]
    data_channels = set(names("data", ()))
    unsupported = {kinds[name] for name in chosen if name not in data_channels} - {"eog"}
    if unsupported:
        raise ValueError(
            f"ICA does not support channels of type {sorted(unsupported)}. Change picks."
        )
    # MNE's `apply` reads the channels in the recording's order, whatever that of the picks.
    return sorted(info["ch_names"].index(name) for name in chosen)


def _projected(data: np.ndarray, info: Any) -> np.ndarray:
    """Apply the active projectors anew, since they differ on a subset of the channels."""
    projectors = [deepcopy(projector) for projector in info["projs"] if projector["active"]]
    if not projectors:
        return data
    for projector in projectors:
        projector["active"] = False
    plain = mne.create_info(info["ch_names"], info["sfreq"], info.get_channel_types())
    identity = mne.EvokedArray(np.eye(len(data)), plain, verbose="error")
    return identity.add_proj(projectors, verbose="error").apply_proj(verbose="error").data @ data


def _principal_axes(X: np.ndarray, mixing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A full basis that starts with the span of `mixing`. MNE drops whatever it leaves out."""
    axes, covariance, k = np.linalg.svd(mixing)[0], np.atleast_2d(np.cov(X.T)), mixing.shape[1]
    rest = axes[:, k:]
    axes[:, k:] = rest @ np.linalg.eigh(rest.T @ covariance @ rest)[1][:, ::-1]
    return axes.T, np.maximum(np.diag(axes.T @ covariance @ axes), 0)
