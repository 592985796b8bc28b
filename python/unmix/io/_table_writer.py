"""Writes tables, in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._atomic import replacing

_WRITTEN_AS_THEY_ARE = frozenset((int, float, type(None)))


def write_table(path: Path, names: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Write delimited text or a spreadsheet, atomically. Text never becomes a formula."""
    suffix = path.suffix.lower()
    everything = (row for part in ([names] if names else [], rows) for row in part)
    with replacing(path) as draft:
        if suffix == ".xlsx":
            _write_sheet(draft, everything)
            return
        with draft.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream, delimiter="," if suffix == ".csv" else "\t")
            writer.writerows(
                row if _WRITTEN_AS_THEY_ARE.issuperset(map(type, row)) else map(_as_text, row)
                for row in everything
            )


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return "" if cell is None else str(cell).strip("()")


def _write_sheet(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell_of(value: Any) -> Any:
        if value is None or isinstance(value, int | float | np.integer | np.floating):
            return value
        cell = openpyxl.cell.WriteOnlyCell(
            sheet, value if isinstance(value, str) else _as_text(value)
        )
        cell.data_type = "s"
        return cell

    for number, row in enumerate(rows):
        if number == 2**20 or len(row) > 2**14:
            raise ValueError("the result is too large for a spreadsheet; write .csv instead")
        sheet.append([cell_of(value) for value in row])
    book.save(path)
