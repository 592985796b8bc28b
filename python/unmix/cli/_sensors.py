"""What a recording's channels are: where each lies on the head, and which watch eyes or heart."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..io import Recording, type_by_name


class Artefact(NamedTuple):
    channel_type: str
    band: tuple[float, float]
    """Where it stands out, in Hz."""


ARTEFACTS = {
    "eye": Artefact("eog", (1, 10)),
    "heart": Artefact("ecg", (5, 30)),
}


def watchers(recording: Recording, artefact: str, named: str | None) -> list[int]:
    """The channels that were named, or else those that the file shows to watch this artefact."""
    if named is not None:
        return recording.select(named)
    kind = ARTEFACTS[artefact].channel_type
    return [
        index
        for index, name in enumerate(recording.names)
        if kind in (*recording.types[index : index + 1], type_by_name(name))
    ]


def coherence_in_band(
    sources: NDArray[Any], channel: NDArray[Any], frequencies: NDArray[Any], artefact: str
) -> NDArray[Any]:
    """The share of each source's power in the artefact's band that follows the channel.

    Both are spectra, ``[frames, (sources,) frequencies]``. Unlike a correlation, this does not
    need a heartbeat to have the same shape on the scalp as on the chest.
    """
    low, high = ARTEFACTS[artefact].band
    band = (frequencies >= low) & (frequencies <= high)
    sources, channel = sources[..., band], channel[:, None, band]
    cross = abs(np.sum(sources * channel.conj(), axis=0)) ** 2
    explained = np.sum(cross / (np.sum(abs(channel) ** 2, axis=0) + 1e-300), axis=-1)
    share: NDArray[Any] = explained / (np.sum(abs(sources) ** 2, axis=(0, 2)) + 1e-300)
    return share


def head_positions(recording: Recording, used: Sequence[int]) -> NDArray[Any] | None:
    """``[used, 2]``: the head from above, nose up and of radius 1, with NaN for channels not drawn.

    Positions come from the file, or else from standard names of electrodes.
    """
    positions = _from_file(recording, used)
    if positions is None:
        positions = _from_names([recording.names[index] for index in used])
    if positions is None:
        return None
    known = positions[np.isfinite(positions[:, 0])]
    sphere = np.linalg.lstsq(np.c_[2 * known, np.ones(len(known))], np.sum(known**2, axis=1))[0]
    x, y, z = (positions - sphere[:3]).T
    flat: NDArray[Any] = (
        np.c_[x, y] * (np.arctan2(np.hypot(x, y), z) / (np.hypot(x, y) + 1e-30))[:, None]
    )
    flat /= np.nanmax(np.hypot(*flat.T))
    return flat


def _enough(positions: NDArray[Any]) -> NDArray[Any] | None:
    return positions if np.isfinite(positions[:, 0]).sum() >= 6 else None


def _from_file(recording: Recording, used: Sequence[int]) -> NDArray[Any] | None:
    """One type of sensor makes a map: electrodes, or else magnetometers."""
    if recording.raw is None:
        return None
    locations = np.array([recording.raw.info["chs"][index]["loc"][:3] for index in used])
    for kind in ("eeg", "mag"):
        drawn = (np.array(recording.types)[list(used)] == kind) & locations.any(axis=1)
        if (found := _enough(np.where(drawn[:, None], locations, np.nan))) is not None:
            return found
    return None


def _from_names(names: Sequence[str]) -> NDArray[Any] | None:
    labels = [
        re.sub(r"^eeg |-(ref|le|avg|[am][12])$|\.+$", "", name.strip().lower()) for name in names
    ]
    # BioSemi's caps have an A1 and a C3 of their own, but never these.
    if not {"cz", "fz", "pz", "fp1", "fp2", "o1", "o2"} & {*labels}:
        return None
    try:
        import mne
    except ImportError:
        return None
    name = next(each for each in mne.channels.get_builtin_montages() if each.endswith("_1005"))
    montage = mne.channels.make_standard_montage(name).get_positions()["ch_pos"]
    standard = {label.lower(): position for label, position in montage.items()}
    return _enough(np.array([standard.get(label, [np.nan] * 3) for label in labels]))
