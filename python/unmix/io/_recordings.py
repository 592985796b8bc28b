"""Channels against time, or against pixels, in and out of files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import ArrayFile, write_arrays
from ._atomic import replacing
from ._formats import AUDIO, IMAGES
from ._table_writer import write_table
from ._tables import TABLES, Table

RECORDINGS = (*AUDIO, ".edf", ".png", *TABLES, ".npy", ".npz", ".mat")


@dataclasses.dataclass
class Recording(Table):
    """``values`` is ``[samples, channels]``."""

    paths: list[Path] = dataclasses.field(default_factory=list)
    rate: float | None = None
    image_shape: tuple[int, ...] | None = None
    times: tuple[str, NDArray[Any]] | None = None
    transposed: bool = False
    """Whether its file has a channel a row."""


def read_recording(sources: Sequence[str], *, transposed: bool = False) -> Recording:
    """One file of channels, or several whose channels are set side by side."""
    first, *others = parts = [
        (_read_rows if transposed else _read_one)(source) for source in sources
    ]
    if not others:
        return first
    for other in others:
        if (other.rate, other.image_shape) != (first.rate, first.image_shape):
            kind = "shapes" if first.image_shape or other.image_shape else "rates"
            found = " and ".join(
                f"{each.image_shape or each.rate} in {each.paths[0]}" for each in (first, other)
            )
            raise ValueError(f"the {kind} differ: {found}")
    length = min(len(part.values) for part in parts)
    cut = [
        f"the last {len(part.values) - length} samples of {part.paths[0]}"
        for part in parts
        if len(part.values) > length
    ]
    return dataclasses.replace(
        first,
        names=[
            part.paths[0].stem + (f" {name}" if len(part.names) > 1 else "")
            for part in parts
            for name in part.names
        ],
        values=np.hstack([part.values[:length] for part in parts]),
        left_out=[note for part in parts for note in part.left_out] + cut,
        paths=[part.paths[0] for part in parts],
        times=None,
    )


def _read_rows(source: str) -> Recording:
    file = ArrayFile(source)
    if file.path.suffix.lower() in (*AUDIO, *IMAGES, ".edf"):
        raise ValueError(f"{file.path} says which its channels are; leave out --transpose")
    table = file.table(complete=True)
    names = [str(index) for index in range(len(table.values))]
    return Recording(names, table.values.T, [], table.left_out, [file.path], transposed=True)


def _read_one(source: str) -> Recording:
    file = ArrayFile(source)
    suffix = file.path.suffix.lower()
    if suffix in TABLES:
        return _without_times(file.table(complete=True), file.path)
    values = file.load(file.pick("x", "data"))
    if suffix in IMAGES:
        return Recording(
            ["0"], values.reshape(-1, 1), [], paths=[file.path], image_shape=values.shape
        )
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2:
        raise ValueError(f"{file.path} has shape {values.shape}; it must be [samples, channels]")
    recording = Recording(
        [str(index) for index in range(values.shape[1])], values, [], paths=[file.path]
    )
    if suffix in AUDIO:
        import soundfile

        recording.rate = soundfile.info(file.path).samplerate
    elif suffix == ".edf":
        import edfio

        signals = edfio.read_edf(file.path).signals
        recording.rate = max(signal.sampling_frequency for signal in signals)
        recording.names = [
            each.label for each in signals if each.sampling_frequency == recording.rate
        ]
        recording.left_out = [
            f"{each.label!r}, which has a lower rate"
            for each in signals
            if each.sampling_frequency != recording.rate
        ]
    return recording


def _without_times(table: Table, path: Path) -> Recording:
    """A first column that always rises is the clock, not a channel."""
    recording = Recording(table.names, table.values, table.lines, table.left_out, [path])
    steps = np.diff(table.values[:, 0].real)
    if len(table.names) > 1 and len(steps) > 8 and steps.min() > 0:
        recording.times = table.names[0], table.values[:, 0].real
        recording.names, recording.values = table.names[1:], table.values[:, 1:]
        recording.left_out.append(f"{table.names[0]!r}, which counts time")
    return recording


def files_for(path: Path, channels: int) -> list[Path]:
    """Images take a file for each channel."""
    if path.suffix.lower() != ".png":
        return [path]
    return [path.with_stem(f"{path.stem}-{index}") for index in range(channels)]


def check_writable(path: Path, recording: Recording) -> None:
    suffix = path.suffix.lower()
    if suffix == ".png" and recording.image_shape is None:
        raise ValueError(f"{path} is an image, but the inputs are not")
    if suffix in (*AUDIO, ".edf") and (recording.rate is None or np.iscomplexobj(recording.values)):
        raise ValueError(f"{path} needs real signals and their rate; give --rate, or write .npy")


def write_recording(path: Path, recording: Recording, *, keeps_scale: bool) -> None:
    """Unless it ``keeps_scale``, each channel of audio is brought to just under full scale."""
    suffix, values = path.suffix.lower(), recording.values
    if suffix == ".png":
        for file, channel in zip(files_for(path, values.shape[1]), values.T, strict=True):
            write_arrays(file, {"x": channel.reshape(recording.image_shape or -1)})
    elif suffix in AUDIO:
        peaks = np.maximum(abs(values).max(axis=0), 1e-30) / 0.9
        _write_audio(
            path, values / (max(peaks.max() * 0.9, 1) if keeps_scale else peaks), recording.rate
        )
    elif suffix == ".edf":
        _write_edf(path, recording, keeps_scale)
    elif recording.transposed:
        write_arrays(path, {"x": values.T})
    elif suffix in TABLES:
        clock = [recording.times] if recording.times else []
        columns = [*(times for _, times in clock), *values.T]
        write_table(
            path, [*(name for name, _ in clock), *recording.names], zip(*columns, strict=True)
        )
    else:
        write_arrays(path, {"x": values})


def _write_audio(path: Path, values: NDArray[Any], rate: float | None) -> None:
    import soundfile

    subtype = {".wav": "FLOAT", ".flac": "PCM_24"}.get(path.suffix.lower())
    try:
        with (
            replacing(path) as draft,
            soundfile.SoundFile(draft, "w", round(rate or 0), values.shape[1], subtype) as file,
        ):
            for first in range(0, len(values), 4096):  # The Vorbis encoder crashes on long blocks
                file.write(values[first : first + 4096])
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"cannot write {values.shape[1]} channels to {path}: {error.error_string}"
        ) from None


def _write_edf(path: Path, recording: Recording, keeps_scale: bool) -> None:
    """An EDF input lends its header and annotations, and with ``keeps_scale`` all else."""
    import edfio

    rate = recording.rate or 0
    original = (
        edfio.read_edf(recording.paths[0], lazy_load_data=False)
        if [each.suffix.lower() for each in recording.paths] == [".edf"]
        else None
    )
    channels = recording.values.T.astype(float)
    if original is not None and keeps_scale:
        for signal, channel in zip(
            (each for each in original.signals if each.sampling_frequency == rate),
            channels,
            strict=True,
        ):
            if not np.array_equal(signal.data, channel):
                signal.update_data(channel)
        edf = original
    else:
        signals = [
            edfio.EdfSignal(channel, rate, label=name[:16])
            for name, channel in zip(recording.names, channels, strict=True)
        ]
        edf = (
            edfio.Edf(signals)
            if original is None
            else edfio.Edf(
                signals,
                starttime=original.starttime,
                data_record_duration=original.data_record_duration,
                annotations=original.annotations,
            )
        )
    with replacing(path) as draft:
        edf.write(draft)
