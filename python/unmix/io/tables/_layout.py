"""Tells a table's data from its header, units, titles and comments."""

import itertools
import re
from collections import Counter

from ._cells import SHEET_ERROR, Rows, is_missing, is_text, is_word, looks_numeric
from ._number_header import is_header_of_numbers

_SAMPLE_ROWS = 200
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%$£€-]|pp[mb]|[rb]pm|psi|mmHg|lux|USD|EUR"
    r"|[°º].?"
    r"|(?i:(milli|micro)?(volt|sec(ond)?|amp(ere)?)s?|a\.?u\.?|counts?|deg ?[cf]?)"
    r"|[fpnuµμmckMG]?(V|A|s|m|g|Hz|T|W|N|Pa|K|Ω|[Oo]hm|S|J|[lL]|mol|Wh|bar|rad|dBm?|h)"
    r"([/^²³].*)?"
)


class Layout:
    """What a table's first rows show. The last of them are surely data, and judge the others."""

    def __init__(self, rows: Rows, *, is_spaced: bool = False) -> None:
        if not rows:
            raise ValueError("it is empty")
        last = [row for _, row in rows[-_SAMPLE_ROWS:] if any(map(looks_numeric, row))]
        if not last:
            raise ValueError("it has no row of numbers")
        #: How many cells a row must have. The header may name more, which rows can leave off.
        self.width: int = Counter(map(len, reversed(last))).most_common(1)[0][0]
        columns = [*zip(*(row for row in last if len(row) == self.width), strict=True)]
        self._used = [j for j, cells in enumerate(columns) if 2 * cells.count("") <= len(cells)]
        self._numeric = [j for j, cells in enumerate(columns) if not is_text(cells)]
        self.left_out: list[str] = []
        first = self._first_data_row(rows)
        above = [(line, _uncommented(row)) for line, row in rows[:first]]
        start = [(line, row[: self.width]) for line, row in rows[first : first + _SAMPLE_ROWS // 4]]
        has_header = any(self._is_filled(row) for _, row in above)
        header: tuple[int, list[str]] | None
        if is_header_of_numbers(start, self._numeric, has_header):
            header, first = rows[first], first + 1
        else:
            header = self._header_among(above, rows[first:], is_spaced)
        names = [] if header is None else header[1]
        if header is not None and self.is_data(names):
            self.left_out.append(f"line {header[0]}, which is a header of numbers")
        while len(names) > self.width and not names[-1]:
            names = names[:-1]
        self.names = names or [""] * self.width
        self.body = rows[first:]
        below = [line for line, _ in above if header and line > header[0]]
        if titles := first - len(below) - bool(header):
            self.left_out.append(f"{titles} line(s) above the table")
        self.left_out += [f"line {line}, which is under the header" for line in below]

    def split(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows of data, each as wide as the header, and those of another width."""
        regular, ragged, width = [], [], len(self.names)
        for line, row in rows:
            if row == self.names or self._is_comment(row):
                continue
            if len(row) < self.width or any(row[width:]):
                ragged.append((line, row))
            else:
                regular.append((line, (row + [""] * (width - len(row)))[:width]))
        return regular, ragged

    def is_data(self, row: list[str]) -> bool:
        given = self._given(row)
        return 2 * sum(map(looks_numeric, given)) > len(given) and not self._is_comment(row)

    def _given(self, row: list[str]) -> list[str]:
        return [row[j] for j in self._numeric if j < len(row) and not is_missing(row[j])]

    def _is_comment(self, row: list[str]) -> bool:
        """A label such as "#1" in a column of text is not one."""
        return (
            row[0].startswith(("#", "%"))
            and not SHEET_ERROR.fullmatch(row[0])
            and (0 in self._numeric or len(row) != self.width)
        )

    def _is_filled(self, row: list[str]) -> bool:
        if len(row) < self.width:
            return False
        return 2 * sum(bool(row[j]) for j in self._used) >= len(self._used)

    def _first_data_row(self, rows: Rows) -> int:
        """Instruments put settings such as "Scale,1,0.5" above a table, so it starts from a row
        without words. Rows just above that are spoiled data if two of three signs say so."""
        full = ((index, row) for index, (_, row) in enumerate(rows) if len(row) >= self.width)
        data = (index for index, row in full if self.is_data(row))
        if (first := next(data, None)) is None:
            raise ValueError("it has no row of numbers")
        near = itertools.chain([first], itertools.islice(data, _SAMPLE_ROWS))
        first = next(
            (each for each in near if not any(map(is_word, self._given(rows[each][1])))), first
        )
        headers = (
            index
            for index, (_, row) in enumerate(rows[:first])
            if self._is_filled(row) and not any(map(looks_numeric, self._given(row)))
        )
        header = next(headers, first)
        while first > 0 and self._is_spoiled_data(rows[first - 1][1], header < first - 1):
            first -= 1
        return first

    def _is_spoiled_data(self, row: list[str], has_header_above: bool) -> bool:
        if self._is_comment(row) or (_count_units(row) and not any(map(looks_numeric, row))):
            return False
        if len(row) < self.width:
            return has_header_above and self.is_data(row)
        given = self._given(row)
        words = sum(is_word(cell) and not re.search(r"\d[.,]\d", cell) for cell in given)
        signs = has_header_above, any(map(looks_numeric, given)), words == 0
        return 2 * words <= len(given) and sum(signs) >= 2

    def _header_among(
        self, above: Rows, body: Rows, is_spaced: bool
    ) -> tuple[int, list[str]] | None:
        """The last of the rows that name the most columns."""
        if not above:
            return None
        line, nearest = above[-1]
        if len(nearest) == self.width - 1 > 1 and all(nearest) and self._has_row_names(body):
            return line, ["", *nearest]
        # Blanks also part the words of a name, so a wider line above such a table is a title.
        near = [] if is_spaced else above[-2:]
        filled = [
            each
            for each in above
            if self._is_filled(each[1]) and (each in near or not any(each[1][self.width :]))
        ]
        return max(reversed(filled), key=lambda each: self._columns_named(each[1]), default=None)

    def _columns_named(self, row: list[str]) -> int:
        """A setting such as "Rate,250" ranks below even units, which may be names such as V,A."""
        if row[-1:] == [*filter(looks_numeric, self._given(row))]:
            return -1
        names = {cell for cell in row[: self.width] if cell and not looks_numeric(cell)}
        return max(len(names) - _count_units(row[: self.width]), 0)

    def _has_row_names(self, body: Rows) -> bool:
        """R leaves their header out altogether."""
        return 0 not in self._numeric or [row[0] for _, row in body[:3]] == ["1", "2", "3"]


def _count_units(row: list[str]) -> int:
    """One letter, such as V, is more likely a name, unless half of the cells are units."""
    given = [cell for cell in row if cell]
    units = [cell for cell in given if _UNIT.fullmatch(cell)]
    are_many = 2 * len(units) >= len(given) and len(units) >= min(2, len(given))
    return len(units) if are_many else sum(len(cell) > 1 for cell in units)


def _uncommented(row: list[str]) -> list[str]:
    first, *rest = row
    return rest if first in ("#", "%") and rest else [first.removeprefix("# "), *rest]
