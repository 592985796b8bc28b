"""Recordings in and out of files, whatever their format."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import ArrayFile, write_arrays
from ._atomic import replacing
from ._edf import describe_edf, write_edf
from ._formats import AUDIO, EDF, IMAGES
from ._mne_files import is_mne_file, read_through_mne, write_fif
from ._recording import Recording
from ._table_writer import write_table
from ._tables import TABLES, Table

RECORDINGS = (*AUDIO, *EDF, ".fif", ".png", *TABLES, ".npy", ".npz", ".mat")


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
    offsets = itertools.accumulate((len(part.names) for part in parts), initial=0)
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
        types=[],
        unused={
            offset + index: why
            for part, offset in zip(parts, offsets, strict=False)
            for index, why in part.unused.items()
        },
        units=[],
        annotations=[each for part in parts for each in part.annotations],
        raw=None,
    )


def _read_rows(source: str) -> Recording:
    if is_mne_file(Path(source)) or Path(source).suffix.lower() in (*AUDIO, *IMAGES, *EDF):
        raise ValueError(f"{source} says which its channels are; leave out --transpose")
    file = ArrayFile(source)
    table = file.table(complete=True)
    names = [str(index) for index in range(len(table.values))]
    return Recording(names, table.values.T, [], table.left_out, [file.path], transposed=True)


def _read_one(source: str) -> Recording:
    if is_mne_file(Path(source)):
        return read_through_mne(Path(source))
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
    elif suffix in EDF:
        describe_edf(recording)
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
    if suffix == ".fif" and recording.raw is None:
        raise ValueError(f"{path} is written only from one FIF, EEGLAB or BrainVision file")
    if suffix in EDF and recording.raw is not None and (recording.rate or 0) % 1:
        raise ValueError(
            f"{path} needs a whole number of samples a second, not {recording.rate:g}; write .fif"
        )
    if suffix in (*AUDIO, *EDF, ".png") and np.isnan(recording.values).any():
        raise ValueError(f"the data have missing values, which {path} cannot hold; write .npy")
    if suffix in (*AUDIO, *EDF) and (recording.rate is None or np.iscomplexobj(recording.values)):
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
    elif suffix == ".fif":
        write_fif(path, recording, keeps_scale)
    elif suffix in EDF:
        write_edf(path, recording, keeps_scale)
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
