"""MNE's recordings as tables, and a fit as MNE's ICA. MNE itself is imported on first use."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_mne(value: object) -> bool:
    """Whether it is MNE's Raw, Epochs or Evoked."""
    if "mne" not in sys.modules or type(value) is np.ndarray:
        return False
    import mne

    return isinstance(value, mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked)


def channels_of(recording: Any) -> Any:
    """The info of its good data channels. Where it has no data channels, all but the triggers."""
    import mne

    info = recording.info
    types = info.get_channel_types()
    good = [index for index, name in enumerate(info.ch_names) if name not in info["bads"]]
    by_type = mne.channel_indices_by_type(info, "data") if _has_data(info) else {}
    data = {index for kind, found in by_type.items() if kind != "ref_meg" for index in found}
    picks = [index for index in good if (index in data if data else types[index] != "stim")]
    if not picks:
        raise ValueError("every data channel of the recording is marked as bad")
    return mne.pick_info(info, picks, verbose="error")


def _has_data(info: Any) -> bool:
    try:
        return bool(info.get_channel_types(only_data_chs=True))
    except ValueError:
        return False


def samples_of(recording: Any, names: Sequence[str], **options: str) -> NDArray[Any]:
    """``[samples, channels]``, one epoch after another."""
    import mne

    if absent := [name for name in names if name not in recording.ch_names]:
        raise ValueError(f"the recording lacks the channels {', '.join(absent)} of the fit")
    picks = [recording.ch_names.index(name) for name in names]
    with mne.use_log_level("error"):
        values: NDArray[Any] = recording.get_data(picks, **options)
    return values.swapaxes(-1, -2).reshape(-1, len(picks))


def good_samples(recording: Any, names: Sequence[str]) -> NDArray[Any]:
    """Like `samples_of`, with NaN in the segments that are annotated as bad."""
    is_raw = hasattr(recording, "first_samp")
    table = samples_of(recording, names, **({"reject_by_annotation": "NaN"} if is_raw else {}))
    if np.isnan(table[:, 0]).all():
        raise ValueError("the whole recording is annotated as bad")
    return table


def as_mne_ica(
    info: Any,
    names: Sequence[str] | None,
    *,
    unmixing: NDArray[Any],
    mixing: NDArray[Any],
    mean: NDArray[Any],
    covariance: NDArray[Any],
    fit_scale: NDArray[Any],
) -> Any:
    """MNE divides each channel by a scale, turns to principal axes, and unmixes the first ones."""
    import mne

    count, channels = unmixing.shape
    if np.iscomplexobj(unmixing):
        raise ValueError("MNE's ICA takes only real data, and the fit was complex")
    if names is not None:
        info = mne.pick_info(info, mne.pick_channels(info.ch_names, names, ordered=True))
    if len(info.ch_names) != channels:
        raise ValueError(
            f"info has {len(info.ch_names)} channels and the fit had {channels}; pick them with "
            "mne.pick_info"
        )
    unmixing, mixing, covariance = unmixing.astype(float), mixing.astype(float), covariance.real
    scale = _pre_whitener(
        np.array(info.get_channel_types()), unmixing, mixing, covariance, fit_scale
    )
    scaled = covariance / np.outer(scale, scale)
    axes = np.linalg.svd(mixing / scale[:, None])[0].T
    rest = axes[count:]
    axes[count:] = np.linalg.eigh(rest @ scaled @ rest.T)[1].T[::-1] @ rest

    ica = mne.preprocessing.ICA(n_components=count if count > 1 else None, method="fastica")
    ica.info, ica.ch_names = info.copy(), list(info.ch_names)
    ica.pre_whitener_, ica.pca_mean_, ica.pca_components_ = scale[:, None], mean / scale, axes
    ica.pca_explained_variance_ = np.maximum((axes @ scaled * axes).sum(axis=1), 0)
    ica.n_components_, ica.unmixing_matrix_ = count, unmixing * scale @ axes[:count].T
    ica.current_fit, ica.reject_ = "raw", None
    ica._update_mixing_matrix()
    ica._update_ica_names()
    return ica


def _pre_whitener(
    types: NDArray[Any],
    unmixing: NDArray[Any],
    mixing: NDArray[Any],
    covariance: NDArray[Any],
    fit_scale: NDArray[Any],
) -> NDArray[Any]:
    """MNE never undoes its scale in a map, so that must be the same for all channels of a type.

    It also takes the unmixing to be the pseudo-inverse of the mixing. Where the fit left out
    principal components, that holds only in the scale by which it chose them.
    """
    same_type = types[:, None] == types
    by_type: NDArray[Any] = np.sqrt(same_type @ covariance.diagonal() / same_type.sum(axis=1))
    by_type[by_type == 0] = 1
    gap = np.linalg.pinv(mixing / by_type[:, None]) / by_type - unmixing
    error, power = (np.sum(each @ covariance * each, axis=1) for each in (gap, unmixing))
    if np.all(error < 1e-6 * power):
        return by_type
    if not np.allclose((fit_scale[:, None] / fit_scale)[same_type], 1):
        message = (
            "channels of one type differ so much in size that the fit scaled them apart, and MNE "
            "will draw them so. For true maps, fit on the Raw or the Epochs"
        )
        warnings.warn(message, stacklevel=4)
    return fit_scale
