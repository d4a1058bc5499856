"""The data that MNE's own ICA would decompose: selected, cleaned and scaled by MNE itself."""

from contextlib import suppress
from typing import Any, NamedTuple

import mne
import numpy as np

from .base import BaseICA

SETTINGS = ("noise_cov", "allow_ref_meg")  # MNE takes these in `ICA`, and the rest in `fit`.


class Selection(NamedTuple):
    ica: Any  # It knows the channels and their scaling, and has no components yet.
    data: np.ndarray  # (channels, times), with any epochs end to end.
    n_epochs: int | None
    follows_gap: np.ndarray  # The times before which some were left out.

    @property
    def X(self) -> np.ndarray:
        if self.n_epochs is None:
            return self.data.T
        return self.data.reshape(len(self.data), self.n_epochs, -1).transpose(1, 0, 2)

    def weights_for(self, estimator: BaseICA) -> np.ndarray | None:
        """A row of weight 0 after each gap keeps frames from spanning it."""
        if not (getattr(estimator, "temporal", False) and len(self.follows_gap)):
            return None
        return np.isin(np.arange(self.data.shape[1]), self.follows_gap, invert=True)


class _Selected(Exception):
    """Ends MNE's fit where its own decomposition would begin."""


def select(inst: Any, options: dict[str, Any]) -> Selection:
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if not is_raw and not isinstance(inst, mne.BaseEpochs):
        raise TypeError(f"inst must be an MNE Raw or Epochs; got {type(inst).__name__}.")
    ica = mne.preprocessing.ICA(**{name: options[name] for name in SETTINGS if name in options})
    found = []

    def intercept(data: np.ndarray, _: str) -> None:
        found.append(data)
        raise _Selected

    ica._fit = intercept
    with suppress(_Selected):
        ica.fit(inst, **{name: value for name, value in options.items() if name not in SETTINGS})
    del ica._fit

    data = _scaled(ica, _in_recording_order(ica, inst, found.pop()))
    if is_raw:
        return Selection(ica, data, None, _gaps(ica, inst, options))
    return Selection(ica, data, len(inst), np.empty(0, dtype=int))


def _in_recording_order(ica: Any, inst: Any, data: np.ndarray) -> np.ndarray:
    """MNE's `apply` reads the channels in that order, whatever the order of the picks."""
    places = [inst.ch_names.index(name) for name in ica.ch_names]
    if places == sorted(places):
        return data
    ica.info = mne.pick_info(ica.info, np.argsort(places))
    ica.ch_names = ica.info["ch_names"]
    return data[np.argsort(places)]


def _scaled(ica: Any, data: np.ndarray) -> np.ndarray:
    if ica.noise_cov is None and set(ica.info.get_channel_types()) == {"eog"}:
        ica.pre_whitener_ = np.full((len(data), 1), data.std())  # MNE needs a data channel.
    else:
        ica._compute_pre_whitener(data)
    if ica.noise_cov is None:
        ica.pre_whitener_[ica.pre_whitener_ == 0] = 1  # A type whose channels are all flat.
    return ica._pre_whiten(data)


def _gaps(ica: Any, raw: Any, options: dict[str, Any]) -> np.ndarray:
    """MNE joins what is left between bad annotations and rejected windows, and keeps no record."""
    start, stop = mne.preprocessing.ica._check_start_stop(
        raw, options.get("start"), options.get("stop")
    )
    marker = "NaN" if options.get("reject_by_annotation", True) else None
    marked = raw.get_data(ica.ch_names[:1], start, stop, marker, verbose="error")[0]
    decim = options.get("decim") or 1
    times = np.flatnonzero(~np.isnan(marked))[::decim]
    for first, last in getattr(ica, "drop_inds_", ()):
        times[first:last] = -1
    return np.flatnonzero(np.diff(times[times >= 0]) > decim) + 1
