"""Tables as people save them: with titles, headers, text columns, gaps and decimal commas."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._atomic import replacing
from ._cells import MISSING, looks_numeric, number_in, read_cells
from ._header import split_table

TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass
class Table:
    names: list[str]
    values: NDArray[Any]
    """``[rows, numeric columns]``, with NaN for a missing cell."""
    lines: list[int]
    """Where each row is in the file."""
    left_out: list[str] = field(default_factory=list)

    def index_of(self, name: str) -> int:
        """The column with this name, in any letter case, or with this position, counted from 0."""
        for key in (str.strip, lambda text: text.strip(" .").casefold()):
            matches = [index for index, held in enumerate(self.names) if key(held) == key(name)]
            if len(matches) > 1:
                raise ValueError(f"several columns are named {name!r}")
            if matches:
                return matches[0]
        if name.isdecimal() and int(name) < len(self.names):
            return int(name)
        raise ValueError(
            f"there is no column of numbers named {name!r}; there are {', '.join(self.names)}"
        )

    def require_complete(self) -> None:
        for row, column in np.argwhere(np.isnan(self.values))[:1]:
            raise ValueError(
                f"line {self.lines[row]} has no value in column {self.names[column]!r}"
            )


def read_table(path: Path) -> Table:
    names, body, skipped = split_table(read_cells(path))
    lines = [number for number, _ in body]
    left_out = [f"{skipped} line(s) above the table"] if skipped else []
    cells = list(zip(*(row for _, row in body), strict=True))
    decimal_comma = _has_decimal_commas(cells)
    kept, columns = [], []
    for index, (name, column) in enumerate(zip(names, cells, strict=True)):
        label = name or f"column {index + 1}"
        values = _numbers(column, decimal_comma, label, lines)
        if values is None:
            left_out.append(f"the text column {label!r}")
        elif np.isnan(values).all():
            left_out += [f"the empty column {label!r}"] * bool(name)
        elif index == 0 and not name and any(names) and np.all(np.diff(values) > 0):
            left_out.append("the row numbers")
        else:
            kept.append(label)
            columns.append(values)
    if not columns:
        raise ValueError("it has no column of numbers")
    return Table(kept, np.stack(columns, axis=1), lines, left_out)


def _has_decimal_commas(columns: Sequence[Sequence[str]]) -> bool:
    with_commas = [
        cell
        for column in columns
        if "," in "".join(column)
        for cell in column
        if "," in cell and looks_numeric(cell)
    ]
    if with_commas and all(map(_GROUPED.fullmatch, with_commas)):
        raise ValueError(
            f"the comma in {with_commas[0]!r} could mark decimals or thousands; save it with "
            "decimal points and no grouping"
        )
    return bool(with_commas)


def _numbers(
    cells: Sequence[str], decimal_comma: bool, name: str, lines: list[int]
) -> NDArray[Any] | None:
    """None if the column is text."""
    if decimal_comma:
        for line, cell in zip(lines, cells, strict=True):
            if "." in cell and number_in(cell) is not None:
                raise ValueError(f"line {line} has {cell!r}, but other numbers have decimal commas")
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        if "_" not in "".join(cells):
            return np.array(cells, float)
    except ValueError:
        pass
    values = [np.nan if cell.lower() in MISSING else number_in(cell) for cell in cells]
    unread = [index for index, value in enumerate(values) if value is None]
    if unread and 2 * len(unread) > sum(cell.lower() not in MISSING for cell in cells):
        unread = [index for index in unread if re.fullmatch(r"[^\w#]?[\d\s.,']+\W?", cells[index])]
        if 2 * len(unread) <= len(cells):
            return None
    if unread:
        raise ValueError(
            f"line {lines[unread[0]]} has {cells[unread[0]]!r} in column {name!r}, which is not "
            "a plain number"
        )
    numbers = np.array(values, complex)
    return numbers if numbers.imag.any() else numbers.real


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
            writer.writerows([_as_text(cell) for cell in row] for row in everything)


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
