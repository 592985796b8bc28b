"""Tables as people save them: with titles, headers, text columns, gaps and decimal commas."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cells import TextLines, sheet_cells
from ._columns import NumberColumns, TextColumn
from ._limits import MAX_TABLE_BYTES, require_within_limit

TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_END = 400
_STRETCH = 256


@dataclass
class Table:
    names: list[str]
    values: NDArray[Any]
    """``[rows, numeric columns]``, with NaN for a missing cell."""
    lines: list[int]
    """Where each row is in the file."""
    left_out: list[str] = field(default_factory=list)
    texts: list[TextColumn] = field(default_factory=list, kw_only=True)
    """They are in `left_out` too."""

    def index_of(self, name: str) -> int:
        """The column with this name, in any letter case, or with this position, counted from 0."""
        if (index := _position(name, self.names)) is not None:
            return index
        if name.isdecimal() and int(name) < len(self.names):
            return int(name)
        raise ValueError(
            f"there is no column of numbers named {name!r}; there are {', '.join(self.names)}"
        )

    def text_named(self, name: str) -> TextColumn | None:
        """The text column with this name, or None if no column or one of numbers has it."""
        index = _position(name, [*self.names, *(column.name for column in self.texts)])
        return (
            None
            if index is None or index < len(self.names)
            else self.texts[index - len(self.names)]
        )

    def require_complete(self) -> None:
        for row, column in np.argwhere(np.isnan(self.values))[:1]:
            raise ValueError(
                f"line {self.lines[row]} has no value in column {self.names[column]!r}"
            )


def _position(name: str, names: list[str]) -> int | None:
    for key in (str.strip, lambda text: text.strip(" .").casefold()):
        matches = [index for index, held in enumerate(names) if key(held) == key(name)]
        if len(matches) > 1:
            raise ValueError(f"several columns are named {name!r}")
        if matches:
            return matches[0]
    return None


def read_table(path: Path) -> Table:
    require_within_limit(path.stat().st_size, MAX_TABLE_BYTES)
    if path.suffix.lower() == ".xlsx":
        found = NumberColumns(sheet_cells(path))
    else:
        text = TextLines(path)
        found = _read_in_bulk(text) or NumberColumns(text.cells(range(len(text.lines))))
    names, texts = [*found.kept.values()], [*found.texts.values()]
    return Table(names, found.values, found.lines, found.left_out, texts=texts)


def _read_in_bulk(text: TextLines) -> NumberColumns | None:
    """A long table's ends show its form. NumPy reads the stretches that hold no surprise."""
    everything = range(len(text.lines))
    if len(everything) < 8 * _STRETCH or text.has_broken_rows:
        return None
    head, middle, tail = everything[:_END], everything[_END:-_END], everything[-_END:]
    try:
        form = NumberColumns(text.cells([*head, *tail]))
    except ValueError:
        return None
    plain, odd = {}, [*head]
    for stretch in (middle[first : first + _STRETCH] for first in range(0, len(middle), _STRETCH)):
        if (rows := _plain_rows(text, stretch, form)) is None:
            odd += stretch
        else:
            plain[stretch] = rows
    found = NumberColumns(text.cells([*odd, *tail]))
    same_form = (found.kept, found.decimal_comma) == (form.kept, form.decimal_comma)
    if not same_form or found.lines[0] > _END:
        return None
    lines = np.concatenate([found.lines, *(np.arange(each.start, each.stop) + 1 for each in plain)])
    order = lines.argsort(kind="stable")
    found.lines = lines[order].tolist()
    numbers = (np.column_stack([rows[str(j)] for j in form.kept]) for rows in plain.values())
    found.values = np.concatenate([found.values, *numbers])[order]
    for j, column in found.texts.items():
        column.cells = np.concatenate([column.cells, *(rows[str(j)] for rows in plain.values())])[
            order
        ]
    return found


def _plain_rows(text: TextLines, stretch: range, form: NumberColumns) -> NDArray[Any] | None:
    """A record for each line, whose fields are named by position."""
    lines = text.lines[stretch.start : stretch.stop]
    if not all(map(str.strip, lines)):
        return None
    if form.decimal_comma:
        if text.delimiter == "," or any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    fields = [(str(j), float if j in form.kept else object) for j in range(form.width)]
    try:
        rows = np.loadtxt(
            lines, fields, ndmin=1, comments=None, delimiter=text.delimiter, quotechar='"'
        )
    except ValueError:
        return None
    if any((rows[str(j)] != "").any() for j in form.empty):
        return None
    for j in form.texts if form.decimal_comma else ():
        rows[str(j)] = [cell.replace(".", ",") for cell in rows[str(j)]]
    return rows
