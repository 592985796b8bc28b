"""Tells a table's data from its header, titles and comments."""

import re
from collections import Counter

from ._cells import MISSING, Rows, looks_numeric

_SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_STARTS_AS_NUMBER = re.compile(r"\W*\d")


class _Columns:
    """What the last rows, which are surely data, say of every row."""

    def __init__(self, rows: Rows) -> None:
        last = [row for _, row in rows[-200:]]
        self.width = Counter(map(len, reversed(last))).most_common(1)[0][0]
        full = [row for row in last if len(row) == self.width]
        self.numeric = [
            index
            for index in range(self.width)
            if 2 * sum(looks_numeric(row[index]) for row in full)
            >= sum(row[index].lower() not in MISSING for row in full)
        ]

    def is_comment(self, row: list[str]) -> bool:
        """A label such as "#1" in a column of text is not one."""
        return (
            row[0].startswith(("#", "%"))
            and not _SHEET_ERROR.fullmatch(row[0])
            and (0 in self.numeric or len(row) != self.width)
        )

    def is_filled(self, row: list[str]) -> bool:
        return len(row) >= self.width and 2 * sum(map(bool, row[: self.width])) >= self.width

    def is_data(self, row: list[str]) -> bool:
        given = self._given(row)
        return 2 * sum(map(looks_numeric, given)) > len(given) and not self.is_comment(row)

    def is_header(self, row: list[str]) -> bool:
        return self.is_filled(row) and not any(map(looks_numeric, self._given(row)))

    def is_spoiled_data(self, row: list[str], has_header_above: bool) -> bool:
        """Whether a row with too few numbers to be data by itself is still no header."""
        if len(row) < self.width or self.is_comment(row):
            return False
        given = self._given(row)
        return (
            has_header_above
            + any(map(looks_numeric, given))
            + all(_STARTS_AS_NUMBER.match(cell) or _SHEET_ERROR.fullmatch(cell) for cell in given)
            >= 2
        )

    def _given(self, row: list[str]) -> list[str]:
        return [row[j] for j in self.numeric if j < len(row) and row[j].lower() not in MISSING]


def split_table(rows: Rows) -> tuple[list[str], Rows, int]:
    """The header, the rows below it, and the number of lines above it."""
    if not rows:
        raise ValueError("it is empty")
    columns = _Columns(rows)
    width = columns.width
    first = _first_data_row(rows, columns)
    rows = _with_a_name_for_the_row_names(rows, first, width)
    headers = [row for _, row in map(_uncommented, rows[:first]) if columns.is_filled(row)]
    names = max(headers[::-1], key=lambda row: sum(map(bool, row)), default=[""] * width)
    body = [
        (number, row)
        for number, row in rows[first:]
        if row != names and not columns.is_comment(row)
    ]
    for number, row in body:
        if len(row) < width or any(row[width:]):
            raise ValueError(f"line {number} has {len(row)} cell(s), and the others have {width}")
    if any(names[width:]):
        if not names[0].startswith(("#", "%")):
            raise ValueError(
                f"its header has {len(names)} names, and its rows have {width} cell(s)"
            )
        names = [""] * width
    return names[:width], [(number, row[:width]) for number, row in body], first - bool(headers)


def _with_a_name_for_the_row_names(rows: Rows, first: int, width: int) -> Rows:
    """R leaves the header of its row numbers out altogether."""
    counted = [row[0] for _, row in rows[first : first + 3]] == ["1", "2", "3"]
    if first == 1 and counted and width > 2 and len(rows[0][1]) == width - 1 and all(rows[0][1]):
        return [(rows[0][0], ["", *rows[0][1]]), *rows[1:]]
    return rows


def _first_data_row(rows: Rows, columns: _Columns) -> int:
    first = next((index for index, (_, row) in enumerate(rows) if columns.is_data(row)), None)
    if first is None:
        raise ValueError("it has no row of numbers")
    if first == 0:
        return int(_is_positional_header(rows))
    header = next((index for index in range(first) if columns.is_header(rows[index][1])), first)
    while first > 0 and columns.is_spoiled_data(rows[first - 1][1], header < first - 1):
        first -= 1
    return first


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
