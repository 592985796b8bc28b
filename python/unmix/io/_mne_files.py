"""FIF, EEGLAB and BrainVision, through MNE."""

from pathlib import Path
from typing import Any

from .._mne import channels_of
from ._atomic import replacing
from ._limits import require_within_limit
from ._recording import Recording, type_by_name
from ._source import blaming


def is_mne_file(path: Path) -> bool:
    return path.name.lower().endswith((".fif", ".fif.gz", ".set", ".vhdr"))


def read_through_mne(path: Path) -> Recording:
    try:
        import mne
    except ImportError:
        raise ValueError(
            f"reading {path} needs MNE; install it with: pip install 'unmix[mne]'"
        ) from None

    with blaming(path):
        raw = mne.io.read_raw(path, verbose="error")
        require_within_limit(8 * raw.n_times * len(raw.ch_names))
        values = raw.get_data(verbose="error").T
    # BrainVision and EEGLAB often call every channel EEG.
    types = [
        (type_by_name(name) or kind) if kind == "eeg" else kind
        for name, kind in zip(raw.ch_names, raw.get_channel_types(), strict=True)
    ]
    data = channels_of(raw).ch_names
    used = [name for name in data if types[raw.ch_names.index(name)] not in ("eog", "ecg")] or data
    recording = Recording(
        raw.ch_names, values, [path], raw.info["sfreq"], suffix=".fif", types=types, raw=raw
    )
    recording.units = [mne.defaults.DEFAULTS["si_units"].get(kind, "") for kind in types]
    recording.unused = {
        index: "is marked as bad" if name in raw.info["bads"] else f"is of type {types[index]}"
        for index, name in enumerate(raw.ch_names)
        if name not in used
    }
    recording.annotations = [
        (each["onset"] - raw.first_time, each["duration"], each["description"])
        for each in raw.annotations
    ]
    return recording


def write_fif(path: Path, recording: Recording, keeps_scale: bool) -> None:
    """The input lends its date and annotations, and with ``keeps_scale`` its channels' details."""
    import mne

    with mne.use_log_level("error"), replacing(path) as draft:
        precision = "double" if recording.raw.orig_format == "double" else "single"
        _as_raw(recording, keeps_scale).save(draft, fmt=precision)  # Past 2 GB, in several files


def _as_raw(recording: Recording, keeps_scale: bool) -> Any:
    import mne

    original = recording.raw
    info = original.info if keeps_scale else mne.create_info(recording.names, recording.rate)
    raw = mne.io.RawArray(recording.values.T, info, first_samp=original.first_samp)
    raw.set_meas_date(original.info["meas_date"])
    annotations = original.annotations.copy()
    if annotations.orig_time is None:  # MNE then adds the time of the first sample
        annotations.onset -= original.first_time
    if not keeps_scale:
        annotations.ch_names[:] = [()] * len(annotations)
    return raw.set_annotations(annotations)
