"""EDF and BDF, through edfio."""

from pathlib import Path
from typing import Any

import numpy as np

from ._atomic import replacing
from ._formats import EDF, open_edf
from ._recording import Recording


def describe_edf(recording: Recording) -> None:
    """Adds what the header and the annotations say to the signals of the highest rate."""
    edf = open_edf(recording.paths[0])
    recording.rate = rate = max(signal.sampling_frequency for signal in edf.signals)
    recording.names = [each.label for each in edf.signals if each.sampling_frequency == rate]
    recording.left_out = [
        f"{each.label!r}, which has a lower rate"
        for each in edf.signals
        if each.sampling_frequency != rate
    ]
    recording.unused = {
        index: "holds triggers"
        for index, name in enumerate(recording.names)
        if name.lower() == "status"
    }
    for each in edf.annotations:
        recording.mark_bad(each.text, each.onset, each.duration)


def write_edf(path: Path, recording: Recording, keeps_scale: bool) -> None:
    """An EDF or BDF input lends its header and annotations, and with ``keeps_scale`` all else."""
    import edfio

    is_bdf = path.suffix.lower() == ".bdf"
    file_type, signal_type = (
        (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    )
    rate, channels = recording.rate or 0, recording.values.T.astype(float)
    first, *others = recording.paths
    original = open_edf(first) if first.suffix.lower() in EDF and not others else None
    if original is None or not keeps_scale:
        signals = [
            signal_type(channel, rate, label=name[:16])
            for name, channel in zip(recording.names, channels, strict=True)
        ]
    else:
        at_rate = (each for each in original.signals if each.sampling_frequency == rate)
        for signal, channel in zip(at_rate, channels, strict=True):
            if not np.array_equal(signal.data, channel):
                signal.update_data(channel)
        signals = [_as_type(each, signal_type) for each in original.signals]
    if original is None:
        edf = file_type(signals)
    elif keeps_scale and isinstance(original, file_type):
        edf = original
    else:
        edf = file_type(
            signals,
            starttime=original.starttime,
            data_record_duration=original.data_record_duration,
            annotations=original.annotations,
        )
    with replacing(path) as draft:
        edf.write(draft)


def _as_type(signal: Any, signal_type: type) -> Any:
    if isinstance(signal, signal_type):
        return signal
    fields = ("label", "transducer_type", "physical_dimension", "prefiltering")
    header = {name: getattr(signal, name) for name in fields}
    return signal_type(signal.data, signal.sampling_frequency, **header)
