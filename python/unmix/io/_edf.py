"""EDF and BDF, through edfio."""

import datetime
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._atomic import replacing
from ._formats import EDF, open_edf
from ._recording import Recording, type_by_name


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
        if type_by_name(name) == "stim"
    }
    recording.annotations = list(edf.annotations)


def write_edf(path: Path, recording: Recording, keeps_scale: bool) -> None:
    """The input lends its time and annotations, and with ``keeps_scale`` its units and triggers."""
    import edfio

    kind = (
        _Format(edfio.Bdf, edfio.BdfSignal, 24)
        if path.suffix.lower() == ".bdf"
        else _Format(edfio.Edf, edfio.EdfSignal, 16)
    )
    first, *others = recording.paths
    if recording.raw is not None:
        edf = _from_raw(kind, recording, keeps_scale)
    elif first.suffix.lower() in EDF and not others:
        edf = _from_edf(kind, open_edf(first), recording, keeps_scale)
    else:
        edf = kind.file(kind.plain_signals(recording, recording.values))
    with replacing(path) as draft:
        edf.write(draft)


class _Format(NamedTuple):
    file: Any
    signal: Any
    bits: int

    def plain_signals(self, recording: Recording, values: NDArray[Any]) -> list[Any]:
        return [
            self.signal(channel, recording.rate, label=name[:16])
            for name, channel in zip(recording.names, values.T.astype(float), strict=True)
        ]

    def triggers(self, codes: NDArray[Any], rate: float | None, label: str) -> Any:
        """Codes are stored as they are, since scaling them would round one to another."""
        limits = -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1
        if codes.min() < limits[0] or codes.max() > limits[1]:
            raise ValueError(
                f"the codes in {label!r} do not fit in {self.bits} bits; write the input's format"
            )
        return self.signal(codes, rate, label=label, physical_range=limits, digital_range=limits)


def _from_edf(kind: _Format, original: Any, recording: Recording, keeps_scale: bool) -> Any:
    if keeps_scale:
        at_rate = (each for each in original.signals if each.sampling_frequency == recording.rate)
        for signal, channel in zip(at_rate, recording.values.T.astype(float), strict=True):
            if not np.array_equal(signal.data, channel):
                signal.update_data(channel)
        if isinstance(original, kind.file):
            return original
        signals = [_converted(kind, each) for each in original.signals]
    else:
        signals = kind.plain_signals(recording, recording.values)
    return kind.file(
        signals,
        starttime=original.starttime,
        data_record_duration=original.data_record_duration,
        annotations=original.annotations,
    )


def _converted(kind: _Format, signal: Any) -> Any:
    if type_by_name(signal.label) == "stim":
        return kind.triggers(np.rint(signal.data), signal.sampling_frequency, signal.label)
    fields = ("label", "transducer_type", "physical_dimension", "prefiltering")
    header = {name: getattr(signal, name) for name in fields}
    return kind.signal(signal.data, signal.sampling_frequency, **header)


def _from_raw(kind: _Format, recording: Recording, keeps_scale: bool) -> Any:
    """A file holds whole seconds, so the last sample is repeated, and marked as MNE marks it."""
    import edfio

    rate, count = round(recording.rate or 0), len(recording.values)
    padding = -count % rate
    values = np.pad(recording.values, ((0, padding), (0, 0)), "edge")
    filler = [(count / rate, padding / rate, "BAD_ACQ_SKIP")] if padding else []
    if keeps_scale:
        columns = zip(values.T, recording.names, recording.types, recording.units, strict=True)
        signals = [_in_units(kind, rate, *column) for column in columns]
    else:
        signals = kind.plain_signals(recording, values)
    start = recording.raw.info["meas_date"]
    start = start and start + datetime.timedelta(seconds=recording.raw.first_time)
    return kind.file(
        signals,
        recording=edfio.Recording(startdate=start.date()) if start and start.year >= 1985 else None,
        starttime=start and start.time(),
        annotations=[edfio.EdfAnnotation(*each) for each in recording.annotations + filler],
    )


def _in_units(
    kind: _Format, rate: int, channel: NDArray[Any], name: str, channel_type: str, unit: str
) -> Any:
    """The header has eight characters for a range, which would round volts and teslas to 0."""
    if channel_type == "stim":
        return kind.triggers(channel, rate, name[:16])
    thousands = -math.floor(math.log10(abs(channel).max() or 1) / 3)
    step = 2 if unit == "V" else min(max(thousands, 0), 5)  # Readers expect microvolts
    dimension = ("", "m", "u", "n", "p", "f")[step] + unit.encode("ascii", "ignore").decode()
    return kind.signal(channel * 1000.0**step, rate, label=name[:16], physical_dimension=dimension)
