"""Writing EDF and BDF, through edfio."""

import datetime
import decimal
import math
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._atomic import writing
from ._edf import EDF, open_edf, signals_at
from ._recording import Recording, type_by_name
from ._source import Source

_SIGNAL_FIELDS = ("transducer_type", "physical_dimension", "prefiltering")


def write_edf(path: Path, recording: Recording, keeps_scale: bool) -> None:
    """The input lends its header and annotations, and with ``keeps_scale`` units and triggers."""
    import edfio

    kind = (
        _Format(edfio.Bdf, edfio.BdfSignal, 24)
        if path.suffix.lower() == ".bdf"
        else _Format(edfio.Edf, edfio.EdfSignal, 16)
    )
    if recording.raw is not None:
        edf = _from_raw(kind, recording, keeps_scale)
    elif all(each.suffix.lower() in EDF for each in recording.paths):
        edf = _from_edf(kind, recording, keeps_scale)
    else:
        edf = kind.file(kind.plain_signals(recording, recording.values))
    with writing(path) as stream:
        stream.write(edf.to_bytes())


class _Format(NamedTuple):
    file: Any
    signal_type: Any
    bits: int

    def signal(self, values: NDArray[Any], rate: float | None, label: str, **header: str) -> Any:
        fields = {name: _in_ascii(text) for name, text in header.items()}
        signal = self.signal_type(
            np.zeros(len(values)), rate, label=_in_ascii(label)[:16], **fields
        )
        _store(signal, values)
        return signal

    def plain_signals(self, recording: Recording, values: NDArray[Any]) -> list[Any]:
        channels = zip(values.T, recording.names, strict=True)
        return [self.signal(channel, recording.rate, name) for channel, name in channels]

    def triggers(self, codes: NDArray[Any], rate: float | None, label: str) -> Any:
        """Codes are stored as they are, since scaling them would round one to another."""
        limits = -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1
        if codes.min() < limits[0] or codes.max() > limits[1]:
            raise ValueError(
                f"the codes in {label!r} do not fit in {self.bits} bits; write the input's format"
            )
        return self.signal_type(
            codes, rate, label=_in_ascii(label)[:16], physical_range=limits, digital_range=limits
        )

    def like(self, signal: Any, values: NDArray[Any], label: str) -> Any:
        if type_by_name(signal.label) == "stim":
            return self.triggers(np.rint(values), signal.sampling_frequency, label)
        header = {name: getattr(signal, name) for name in _SIGNAL_FIELDS}
        return self.signal(values, signal.sampling_frequency, label, **header)


def _in_ascii(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).replace("μ", "u")
    return " ".join(plain.encode("ascii", "ignore").decode().split())


def _store(signal: Any, values: NDArray[Any]) -> None:
    """edfio writes a range with six decimals, which would round nanovolts to a constant."""
    least, most = float(values.min()), float(values.max())
    low = _in_eight_characters(least, decimal.ROUND_FLOOR)
    high = _in_eight_characters(most if most > least else least + 1, decimal.ROUND_CEILING)
    signal._physical_min, signal._physical_max = (each.ljust(8).encode() for each in (low, high))
    shares = (values.astype(float) - float(low)) / (float(high) - float(low))
    signal.digital[:] = np.rint(
        signal.digital_min + shares * (signal.digital_max - signal.digital_min)
    )


def _in_eight_characters(value: float, rounding: str) -> str:
    roundings = (
        decimal.Context(digits, rounding).create_decimal(repr(value)) for digits in range(8, 0, -1)
    )
    return next(text for each in roundings for text in (f"{each:f}", f"{each:E}") if len(text) <= 8)


def _from_edf(kind: _Format, recording: Recording, keeps_scale: bool) -> Any:
    import edfio

    first, *others = (open_edf(Source(path)) for path in recording.paths)
    used = [signal for each in (first, *others) for signal in signals_at(each, recording.rate)]
    if isinstance(first, kind.file) and not others:
        # Editing the input keeps its whole header, and the gaps of EDF+D.
        if keeps_scale:
            for signal, channel in zip(used, recording.values.T, strict=True):
                if not np.array_equal(signal.data, channel):
                    _store(signal, channel)
        else:
            count = first.num_signals
            first.append_signals(kind.plain_signals(recording, recording.values))
            first.drop_signals(range(count))
        return first
    if not keeps_scale:
        signals = kind.plain_signals(recording, recording.values)
    elif others:
        signals = [*map(kind.like, used, recording.values.T, recording.names)]
    else:
        cleaned = dict(zip(map(id, used), recording.values.T, strict=True))
        signals = [
            kind.like(each, cleaned.get(id(each), each.data), each.label) for each in first.signals
        ]
    pauses = [(each / (recording.rate or 1), None, "EDGE boundary") for each in recording.restarts]
    shortest = min([first, *others], key=lambda each: each.duration)
    edf = kind.file(
        signals,
        starttime=first.starttime,
        data_record_duration=shortest.data_record_duration,
        annotations=[
            edfio.EdfAnnotation(*each) for each in dict.fromkeys(recording.annotations + pauses)
        ],
    )
    edf._startdate = first._startdate
    edf.local_patient_identification = _in_ascii(first.local_patient_identification)
    edf.local_recording_identification = _in_ascii(first.local_recording_identification)
    return edf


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
        patient=_patient(recording.raw.info["subject_info"] or {}),
        recording=edfio.Recording(startdate=start.date()) if start and start.year >= 1985 else None,
        starttime=start and start.time(),
        annotations=[edfio.EdfAnnotation(*each) for each in recording.annotations + filler],
    )


def _in_units(
    kind: _Format, rate: int, channel: NDArray[Any], name: str, channel_type: str, unit: str
) -> Any:
    """With the prefix that suits its size, as in fT."""
    if channel_type == "stim":
        return kind.triggers(channel, rate, name)
    thousands = -math.floor(math.log10(abs(channel).max() or 1) / 3)
    step = 2 if unit == "V" else min(max(thousands, 0), 5)  # Readers expect microvolts
    dimension = ("", "m", "u", "n", "p", "f")[step] + unit
    return kind.signal(channel * 1000.0**step, rate, name, physical_dimension=dimension)


def _patient(subject: Any) -> Any:
    """From MNE's ``subject_info``. The fields of EDF+ hold no spaces."""
    import edfio

    def field(*keys: str) -> str:
        words = " ".join(str(subject.get(key) or "") for key in keys)
        return _in_ascii(words).replace(" ", "_")[:30] or "X"

    sex: Any = {1: "M", 2: "F"}.get(subject.get("sex"), "X")
    return edfio.Patient(
        code=field("his_id"),
        sex=sex,
        birthdate=subject.get("birthday"),
        name=field("first_name", "last_name"),
    )
