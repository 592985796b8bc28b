"""Reading EDF and BDF, through edfio."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._limits import require_within_limit
from ._recording import Recording, type_by_name
from ._source import Loaders, Source

EDF = (".edf", ".bdf")


def open_edf(source: Source) -> Any:
    """BDF has the header of EDF but for its first byte, and is often misnamed."""
    import edfio

    require_within_limit(4 * source.path.stat().st_size)
    with source.path.open("rb") as file:
        read = edfio.read_bdf if file.read(1) == b"\xff" else edfio.read_edf
    with warnings.catch_warnings(record=True, action="always") as caught:
        edf = read(source.path, header_encoding="latin-1")
    # It warns of a wrong count of records. A recorder that does not know the count writes -1.
    if any("indicates -1" not in str(each.message) for each in caught):
        source.note_cut()
    return edf


def signals_at(edf: Any, rate: float | None) -> list[Any]:
    return [signal for signal in edf.signals if signal.sampling_frequency == rate]


def read_edf(source: Source) -> Loaders:
    return {source.path.stem: lambda: read_edf_recording(source).values}


def read_edf_recording(source: Source, wanted: Sequence[str] = ()) -> Recording:
    """The signals at the rate of those ``wanted``, or at the highest rate that several share."""
    edf = open_edf(source)
    labels = {name.strip().casefold() for name in wanted}
    named = [each for each in edf.signals if each.label.casefold() in labels]
    rates = {each.sampling_frequency for each in named or edf.signals}
    rate = max(rates, key=lambda each: (len(signals_at(edf, each)) > 1, each))
    signals = signals_at(edf, rate)
    names = [each.label for each in signals]
    source.left_out += [
        f"{each.label!r}, which has a {'lower' if each.sampling_frequency < rate else 'higher'} "
        "rate"
        for each in edf.signals
        if each.sampling_frequency != rate
    ]
    recording = Recording(
        names,
        np.stack([each.data for each in signals]).T,
        [source.path],
        rate,
        left_out=source.left_out,
    )
    recording.suffix = ".bdf" if signals[0].digital.itemsize > 2 else ".edf"
    recording.unused = {
        index: "holds triggers" for index, name in enumerate(names) if type_by_name(name) == "stim"
    }
    recording.annotations = list(edf.annotations)
    if edf.reserved.endswith("+D"):
        _close_gaps(recording, _record_starts(edf), edf.data_record_duration)
    return recording


def _record_starts(edf: Any) -> NDArray[np.float64]:
    """In seconds from the first. Each record's annotations begin with its time."""
    records = edf._timekeeping_signal.digital.view(np.uint8).reshape(edf.num_data_records, -1)
    starts = [float(record.tobytes().partition(b"\x14")[0]) for record in records]
    return np.array([start - starts[0] for start in starts])


def _close_gaps(recording: Recording, starts: NDArray[np.float64], length: float) -> None:
    """EDF+D times its annotations by the clock, and the samples skip the pauses."""

    def without_pauses(time: float) -> float:
        record = max(int(starts.searchsorted(time, "right")) - 1, 0)
        return record * length + min(time - float(starts[record]), length)

    recording.annotations = [
        (
            start := without_pauses(onset),
            duration and without_pauses(onset + duration) - start,
            text,
        )
        for onset, duration, text in recording.annotations
    ]
    samples = len(recording.values) // len(starts)
    recording.restarts = samples * (
        1 + np.flatnonzero(np.diff(starts) > length * (1 + 1 / samples))
    )
