"""Tables as people save them: with titles, headers, text columns, gaps and decimal commas."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._atomic import replacing
from ._cells import Rows, read_cells

TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."))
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
    names, body, skipped = _split(read_cells(path))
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


def _number(cell: str) -> complex | None:
    """Reads 1.5, 1+2i, (1+2j) and the like."""
    text = re.sub(r"\s*([+-])\s*", r"\1", cell.replace("\u2212", "-")).replace("+-", "-")
    if "_" in text or not (re.search(r"\d", text) or text.lower().lstrip("+-") in ("inf", "nan")):
        return None
    try:
        return complex(re.sub(r"\*?[iIJ](\)?)$", r"j\1", text))
    except ValueError:
        return None


def _looks_numeric(cell: str) -> bool:
    return _number(cell.replace(",", ".")) is not None


def _split(rows: Rows) -> tuple[list[str], Rows, int]:
    """The header, the rows below it, and the number of lines above it."""
    if not rows:
        raise ValueError("it is empty")
    width = Counter(len(row) for _, row in rows[-200:][::-1]).most_common(1)[0][0]
    full = [row for _, row in rows[-200:] if len(row) == width]
    numeric = [
        j
        for j in range(width)
        if sum(
            _looks_numeric(row[j]) - (not _looks_numeric(row[j]) and row[j].lower() not in _MISSING)
            for row in full
        )
        >= 0
    ]

    def is_data(row: list[str]) -> bool:
        given = [row[j] for j in numeric if j < len(row) and row[j].lower() not in _MISSING]
        return 2 * sum(map(_looks_numeric, given)) > len(given) and not row[0].startswith(
            ("#", "%")
        )

    first = next((index for index, (_, row) in enumerate(rows) if is_data(row)), len(rows))
    if first == 0 and _is_positional_header(rows):
        first = 1
    if first == len(rows):
        raise ValueError("it has no row of numbers")
    headers = [
        row
        for _, row in map(_uncommented, rows[:first])
        if len(row) >= width and 2 * sum(map(bool, row[:width])) >= width
    ]
    names = max(headers[::-1], key=lambda row: sum(map(bool, row)), default=[""] * width)
    body = [
        (number, row) for number, row in rows[first:] if row != names and not row[0].startswith("#")
    ]
    for number, row in body:
        if len(row) < width or any(row[width:]):
            raise ValueError(f"line {number} has {len(row)} cell(s), and the others have {width}")
    if any(names[width:]):
        names = (
            [""] * width
            if headers and names[0].startswith(("#", "%"))
            else _refuse_wide_header(names, width)
        )
    return names[:width], [(number, row[:width]) for number, row in body], first - bool(headers)


def _refuse_wide_header(names: list[str], width: int) -> list[str]:
    raise ValueError(f"its header has {len(names)} names, and its rows have {width} cell(s)")


def _uncommented(row: tuple[int, list[str]]) -> tuple[int, list[str]]:
    number, (first, *rest) = row
    return number, rest if first in ("#", "%") and rest else [first.removeprefix("# "), *rest]


def _is_positional_header(rows: Rows) -> bool:
    """pandas names unnamed columns 0, 1, 2 and so on."""
    first = rows[0][1]
    named = first[1:] if first[0] == "" else first
    counts_up = len(named) > 1 and named == [str(index) for index in range(len(named))]
    return counts_up and (
        first[0] == "" or any("." in cell for _, row in rows[1:9] for cell in row)
    )


def _has_decimal_commas(columns: Sequence[Sequence[str]]) -> bool:
    with_commas = [
        cell
        for column in columns
        if "," in "".join(column)
        for cell in column
        if "," in cell and _looks_numeric(cell)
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
            if "." in cell and _number(cell) is not None:
                raise ValueError(f"line {line} has {cell!r}, but other numbers have decimal commas")
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        if "_" not in "".join(cells):
            return np.array(cells, float)
    except ValueError:
        pass
    values = [np.nan if cell.lower() in _MISSING else _number(cell) for cell in cells]
    unread = [index for index, value in enumerate(values) if value is None]
    if unread and 2 * len(unread) > sum(cell.lower() not in _MISSING for cell in cells):
        unread = [index for index in unread if re.fullmatch(r"\W?[\d\s.,']+\W?", cells[index])]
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
