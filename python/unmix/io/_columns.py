"""From rows of cells to the columns that hold numbers, and those that hold text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cells import MISSING, Rows, looks_numeric, number_in
from ._header import split_table

_TRUTHS = {"false": 0.0, "true": 1.0}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(eq=False)
class TextColumn:
    name: str
    cells: NDArray[np.object_]

    def __str__(self) -> str:
        return f"the text column {self.name!r}"


class NumberColumns:
    def __init__(self, rows: Rows) -> None:
        names, body, skipped = split_table(rows)
        self.width = len(names)
        self.lines = [number for number, _ in body]
        self.left_out = [f"{skipped} line(s) above the table"] if skipped else []
        cells = list(zip(*(row for _, row in body), strict=True))
        self.decimal_comma = _has_decimal_commas(cells)
        self.kept: dict[int, str] = {}
        self.texts: dict[int, TextColumn] = {}
        self.empty: list[int] = []
        columns = []
        for index, (name, column) in enumerate(zip(names, cells, strict=True)):
            label = name or f"column {index + 1}"
            values = _numbers(column, self.decimal_comma, label, self.lines)
            if values is None:
                self.texts[index] = TextColumn(label, np.array(column, object))
                self.left_out.append(str(self.texts[index]))
            elif np.isnan(values).all():
                self.empty.append(index)
                self.left_out += [f"the empty column {label!r}"] * bool(name)
            elif index == 0 and not name and any(names) and _are_row_numbers(values):
                self.left_out.append("the row numbers")
            else:
                self.kept[index] = label
                columns.append(values)
        if not columns:
            raise ValueError("it has no column of numbers")
        self.values: NDArray[Any] = np.stack(columns, axis=1)
        if not any(names):
            _refuse_a_header_of_numbers(self.values, self.lines[0])


def _are_row_numbers(values: NDArray[Any]) -> bool:
    """They rise, unless the rows were shuffled."""
    whole = np.array_equal(values, values.round())
    return bool(np.all(np.diff(values) > 0) or (whole and len(np.unique(values)) == len(values)))


def _refuse_a_header_of_numbers(values: NDArray[Any], line: int) -> None:
    """Such as wavelengths: they rise, and are far from all below them."""
    first, rest = values[0].real, abs(values[1:])
    if (
        min(len(first), len(rest) // 5) > 1
        and np.all(np.diff(first) > 0)
        and np.all(first > 10 * rest.max(axis=0))
    ):
        raise ValueError(
            f"line {line} looks like a header of numbers; start it with '# ' if it is one, "
            "or put a header above it"
        )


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
    words = {cell.lower() for cell in cells} - MISSING
    if words <= _TRUTHS.keys():
        return np.array([_TRUTHS.get(cell.lower(), np.nan) for cell in cells])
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
