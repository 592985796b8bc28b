"""Reading recordings, whatever their format."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ._arrays import ArrayFile
from ._audio import AUDIO
from ._edf import EDF, read_edf_recording
from ._images import IMAGES, read_picture
from ._mne_files import is_mne_file, read_through_mne
from ._recording import Recording
from ._recording_writer import RECORDINGS
from ._source import blaming
from .tables import TABLES, counts_time


def read_recording(
    sources: Sequence[str],
    *,
    wanted: Sequence[str] = (),
    transposed: bool = False,
    threads: int | None = None,
) -> Recording:
    """One file of channels, or several whose channels are set side by side.

    Where a file's channels differ in rate, the ``wanted`` names say which rate is read.
    """
    first, *others = parts = [
        _read_rows(source, threads) if transposed else _read_one(source, wanted, threads)
        for source in sources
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
    for part in parts:
        _require_no_empty_lines(part)
    length = min(len(part.values) for part in parts)
    offsets = [*itertools.accumulate((len(part.names) for part in parts), initial=0)]
    cut = [
        f"the last {len(part.values) - length} samples of {part.paths[0]}"
        for part in parts
        if len(part.values) > length
    ]

    def side_by_side(reasons: Iterable[dict[int, str]]) -> dict[int, str]:
        pairs = zip(reasons, offsets, strict=False)
        return {offset + index: why for own, offset in pairs for index, why in own.items()}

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
        image_depth=first.image_depth and np.result_type(*(part.image_depth for part in parts)),
        clocks={},
        restarts=sorted({each for part in parts for each in part.restarts if each < length}),
        faults=side_by_side(part.faults for part in parts),
        types=[],
        unused=side_by_side(part.unused for part in parts),
        units=[],
        annotations=[each for part in parts for each in part.annotations],
        raw=None,
    )


def _require_no_empty_lines(part: Recording) -> None:
    """In a table of one column, an empty line may be a missing sample."""
    if part.suffix not in TABLES or len(part.names) > 1 or part.clocks or part.texts:
        return
    skips = np.flatnonzero(np.diff(part.lines) > 1)
    if 0 < len(skips) < len(part.lines) - 1:  # An empty line after every row is only spacing.
        raise ValueError(
            f"line {part.lines[skips[0]] + 1} of {part.paths[0]} has no number, which would "
            "shift its samples against the other files'; write NaN there, or remove the line"
        )


def _read_rows(source: str, threads: int | None) -> Recording:
    if is_mne_file(Path(source)) or Path(source).suffix.lower() in (*AUDIO, *IMAGES, *EDF):
        raise ValueError(f"{source} says which its channels are; leave out --transpose")
    file = ArrayFile(source, threads)
    table = file.table(is_matrix=True)
    table.require_readable(table.faults)
    names = [str(index) for index in range(len(table.values))]
    return Recording(
        names,
        table.values.T,
        [file.path],
        suffix=_written_as(file),
        transposed=True,
        left_out=table.left_out,
    )


def _read_one(source: str, wanted: Sequence[str], threads: int | None) -> Recording:
    if is_mne_file(Path(source)):
        return read_through_mne(Path(source))
    file = ArrayFile(source, threads)
    if file.suffix in (*EDF, *IMAGES):
        with blaming(file.path):
            return (
                read_edf_recording(file, wanted) if file.suffix in EDF else _read_pages(file.path)
            )
    table = file.table()
    recording = Recording(
        **vars(table), paths=[file.path], rate=file.rate, suffix=_written_as(file)
    )
    if file.suffix in TABLES and len(table.names) > 1:
        _set_aside_what_is_no_signal(recording)
    return recording


def _written_as(file: ArrayFile) -> str:
    return file.suffix if file.suffix in RECORDINGS else ".npy"


def _read_pages(path: Path) -> Recording:
    """Each page is a channel."""
    levels, depth = read_picture(path)
    names = [str(index) for index in range(len(levels))]
    return Recording(
        names,
        levels.reshape(len(levels), -1).T,
        [path],
        image_shape=levels.shape[1:],
        image_depth=depth,
        suffix=".png",
    )


def _set_aside_what_is_no_signal(table: Recording) -> None:
    """A first column that always rises is the table's clock, and positions do not count it."""
    first = table.values[:, 0].real
    if len(first) > 9 and np.all(first[1:] > first[:-1]):
        table.clocks[table.names[0]] = first
        table.left_out.append(f"{table.names[0]!r}, which counts time")
        table.names, table.values = table.names[1:], table.values[:, 1:]
        table.faults = {index - 1: why for index, why in table.faults.items()}
    for index, (name, column) in enumerate(zip(table.names, table.values.T, strict=True)):
        if name in table.amounts:
            table.unused[index] = "holds money or percentages"
        elif table.is_mostly_empty(index):
            table.unused[index] = "is mostly empty"
        elif counts_time(column):
            table.unused[index] = "counts time"
            table.clocks[name] = column.real
    if len(table.unused) == len(table.names):
        table.unused = {}
