"""Writes tables, in which users' text stays text."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._atomic import writing
from ._parallel import in_parallel

_WRITTEN_AS_THEY_ARE = frozenset((int, float, type(None)))
_BLOCK_CELLS = 2**17
_FEWEST_ROWS = 64  # Arrow takes some time for each column.


def write_table(path: Path, names: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Write delimited text or a spreadsheet, atomically. Text never becomes a formula."""
    everything = itertools.chain([names] if names else [], rows)
    with writing(path) as stream:
        if path.suffix.lower() == ".xlsx":
            _write_sheet(stream, everything)
        else:
            _write_rows(stream, everything, _delimiter_for(path))


def write_columns(
    path: Path, names: Sequence[str] | None, columns: Sequence[NDArray[Any]], threads: int | None
) -> None:
    """Like `write_table`, for numbers. Arrow formats a long table of real ones ten times faster."""
    length = len(columns[0]) if len(columns) else 0
    is_real = all(column.dtype.kind in "fiu" for column in columns)
    if (
        path.suffix.lower() == ".xlsx"
        or not is_real
        or length < _FEWEST_ROWS
        or length * len(columns) < _BLOCK_CELLS
    ):
        write_table(path, names, zip(*columns, strict=True))
        return
    import pyarrow
    import pyarrow.csv

    step = max(_BLOCK_CELLS // len(columns), _FEWEST_ROWS)

    def as_arrow(part: NDArray[Any]) -> Any:
        # pyarrow.array would import pandas.
        buffers = [None, pyarrow.py_buffer(np.ascontiguousarray(part))]
        return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(part.dtype), len(part), buffers)

    def formatted(first: int) -> Any:
        parts = [as_arrow(column[first : first + step]) for column in columns]
        text = pyarrow.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=_delimiter_for(path))
        pyarrow.csv.write_csv(
            pyarrow.RecordBatch.from_arrays(parts, [""] * len(parts)), text, options
        )
        return text.getvalue().to_pybytes().replace(b"\n", b"\r\n")  # As the header ends

    with writing(path) as stream:
        _write_rows(stream, [names] if names else [], _delimiter_for(path))
        stream.writelines(in_parallel(formatted, range(0, length, step), threads))


def _delimiter_for(path: Path) -> str:
    return "," if path.suffix.lower() == ".csv" else "\t"


def _write_rows(stream: BinaryIO, rows: Iterable[Sequence[Any]], delimiter: str) -> None:
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    csv.writer(text, delimiter=delimiter).writerows(
        row if _WRITTEN_AS_THEY_ARE.issuperset(map(type, row)) else map(_as_text, row)
        for row in rows
    )
    text.detach()


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return "" if cell is None else str(cell).strip("()")


def _write_sheet(stream: BinaryIO, rows: Iterable[Sequence[Any]]) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell_of(value: Any) -> Any:
        if isinstance(value, float | np.floating) and np.isnan(value):
            return None
        if value is None or isinstance(value, int | float | np.integer | np.floating):
            return value
        cell = openpyxl.cell.WriteOnlyCell(
            sheet, value if isinstance(value, str) else _as_text(value)
        )
        cell.data_type = "s"
        return cell

    try:
        for number, row in enumerate(rows):
            if number == 2**20 or len(row) > 2**14:
                raise ValueError("the result is too large for a spreadsheet; write .csv instead")
            sheet.append([cell_of(value) for value in row])
    except BaseException:
        with contextlib.suppress(Exception):  # Left open, it fails again when it is collected.
            sheet.close()
        raise
    packed = io.BytesIO()  # So would its archive.
    book.save(packed)
    stream.write(packed.getbuffer())
