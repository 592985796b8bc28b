"""Writes tables, in which users' text stays text."""

import contextlib
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ._atomic import writing

_WRITTEN_AS_THEY_ARE = frozenset((int, float, type(None)))


def write_table(path: Path, names: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Write delimited text or a spreadsheet, atomically. Text never becomes a formula."""
    suffix = path.suffix.lower()
    everything = (row for part in ([names] if names else [], rows) for row in part)
    with writing(path) as stream:
        if suffix == ".xlsx":
            _write_sheet(stream, everything)
            return
        with io.TextIOWrapper(stream, encoding="utf-8", newline="") as text:
            writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t")
            writer.writerows(
                row if _WRITTEN_AS_THEY_ARE.issuperset(map(type, row)) else map(_as_text, row)
                for row in everything
            )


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
