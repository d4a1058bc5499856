"""Fit on MNE's Raw or Epochs, and carry on in MNE. Needs the ``mne`` extra."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone

from ._estimators.base import BaseICA
from ._estimators.fastica import BaseFastICA, PiecewiseFastICA
from ._estimators.recordings import select
from ._estimators.remover import check_is_ica

__all__ = ["fit_ica"]


def fit_ica(
    inst: Any,
    estimator: BaseICA | None = None,
    picks: Any = None,
    *,
    start: int | float | None = None,
    stop: int | float | None = None,
    decim: int | None = None,
    reject: dict[str, float] | None = None,
    flat: dict[str, float] | None = None,
    tstep: float = 2.0,
    reject_by_annotation: bool = True,
    noise_cov: Any = None,
    allow_ref_meg: bool = False,
) -> Any:
    """Fit one of our estimators, and return it as an :class:`mne.preprocessing.ICA`.

    MNE selects, cleans and scales the data as for its own fit, so the options mean what they mean
    there.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        The recording, high-pass filtered. It is not changed.
    estimator : estimator, default=PiecewiseFastICA()
        It is cloned.
    picks : str, list or slice, optional
        Channel types, names or indices. By default, the data channels. Bad channels are left out
        unless they are named.
    start, stop : int or float, optional
        The part of a Raw to use: in samples if integers, and in seconds if floats.
    decim : int, optional
        Use only every `decim`-th sample.
    reject, flat : dict, optional
        For each channel type, the largest and the least range of values in a window of a Raw.
        Other windows are left out.
    tstep : float, default=2.0
        The length of those windows, in seconds.
    reject_by_annotation : bool, default=True
        Whether to leave out the spans of a Raw that are annotated as bad.
    noise_cov : mne.Covariance, optional
        Whiten by this, in place of scaling each channel type to unit variance.
    allow_ref_meg : bool, default=False
        Whether MEG reference channels may be among the picks.

    Returns
    -------
    ica : mne.preprocessing.ICA
        Its ``method`` is "fastica" or "infomax", since MNE reads back no names but its own.
        Its ``estimator_`` is the fitted clone, with the components in the same order. That works on
        the scaled channels, and is not kept by ``save``.
    """
    estimator = PiecewiseFastICA() if estimator is None else estimator
    check_is_ica(estimator)
    options = {
        "picks": picks,
        "start": start,
        "stop": stop,
        "decim": decim,
        "reject": reject,
        "flat": flat,
        "tstep": tstep,
        "reject_by_annotation": reject_by_annotation,
        "noise_cov": noise_cov,
        "allow_ref_meg": allow_ref_meg,
    }
    selection = select(inst, options)
    fitted = clone(estimator).fit(selection.X, sample_weight=selection.weights_for(estimator))
    ica, k = selection.ica, fitted.n_components_
    fitted._mne_options = options | {"picks": list(ica.ch_names)}  # For `component_stability`.

    ica.estimator_, ica.n_iter_, ica.max_iter = fitted, fitted.n_iter_, int(fitted.max_iter)
    ica.method = "fastica" if isinstance(fitted, BaseFastICA) else "infomax"
    ica.fit_params = {"max_iter": ica.max_iter}  # MNE's other entries describe its own solvers.
    ica.n_components, ica.n_components_ = k if k > 1 else None, k  # `read_ica` refuses a 1.
    ica.pca_mean_ = fitted.mean_
    ica.pca_components_, ica.pca_explained_variance_ = _principal_axes(
        selection.data, fitted.mixing_
    )
    ica.unmixing_matrix_ = fitted.components_ @ ica.pca_components_[:k].T
    ica.mixing_matrix_ = ica.pca_components_[:k] @ fitted.mixing_
    ica.current_fit = "raw" if selection.n_epochs is None else "epochs"
    if selection.n_epochs is not None:
        ica.reject_ = deepcopy(inst.reject)
    ica._update_ica_names()
    return ica


def _principal_axes(data: np.ndarray, mixing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A full basis that starts with the span of `mixing`. MNE drops whatever it leaves out."""
    axes, covariance, k = np.linalg.svd(mixing)[0], np.atleast_2d(np.cov(data)), mixing.shape[1]
    rest = axes[:, k:]
    axes[:, k:] = rest @ np.linalg.eigh(rest.T @ covariance @ rest)[1][:, ::-1]
    return axes.T, np.maximum(np.diag(axes.T @ covariance @ axes), 0)
