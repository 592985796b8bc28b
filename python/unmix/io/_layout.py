"""Tells a table's data from its header, units, titles and comments."""

import re
from collections import Counter

from ._cells import SHEET_ERROR, Rows, is_missing, is_text, is_word, looks_numeric
from ._number_header import is_header_of_numbers

_SAMPLE_ROWS = 200
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%-]|[°º].?"
    r"|(?i:(milli|micro)?(volt|sec(ond)?|amp(ere)?)s?|a\.?u\.?|counts?|deg ?[cf]?)"
    r"|[fpnuµμmckMG]?(V|A|s|m|g|Hz|T|W|N|Pa|K|Ω|[Oo]hm|S|bar|rad|dBm?|min|h)([/^²³].*)?"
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
        columns = zip(*(row for row in last if len(row) == self.width), strict=True)
        self._numeric = [j for j, cells in enumerate(columns) if not is_text(cells)]
        self.left_out: list[str] = []
        first = self._first_data_row(rows)
        above = [(line, _uncommented(row)) for line, row in rows[:first]]
        start = [
            each for each in rows[first : first + _SAMPLE_ROWS // 4] if len(each[1]) >= self.width
        ]
        has_header = any(self._is_filled(row) for _, row in above)
        if self.is_data(rows[first][1]) and is_header_of_numbers(start, self._numeric, has_header):
            header: tuple[int, list[str]] | None = rows[first]
            self.left_out.append(f"line {rows[first][0]}, which is a header of numbers")
            first += 1
        else:
            header = self._header_among(above, rows[first:], is_spaced)
        names = [] if header is None else header[1]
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
        return len(row) >= self.width and 2 * sum(map(bool, row[: self.width])) >= self.width

    def _first_data_row(self, rows: Rows) -> int:
        """Rows just above the first good one are spoiled data if two of three signs say so."""
        candidates = (index for index, (_, row) in enumerate(rows) if self.is_data(row))
        first = next((index for index in candidates if len(rows[index][1]) >= self.width), None)
        if first is None:
            raise ValueError("it has no row of numbers")
        headers = (
            index
            for index, (_, row) in enumerate(rows[:first])
            if self._is_filled(row) and not any(map(looks_numeric, self._given(row)))
        )
        header = next(headers, first)
        while first > 0 and not self._is_comment(row := rows[first - 1][1]):
            given = self._given(row)
            are_attempts = all(not is_word(cell) or re.search(r"\d[.,]\d", cell) for cell in given)
            signs = header < first - 1, any(map(looks_numeric, given)), are_attempts
            if len(row) < self.width:
                if not (signs[0] and self.is_data(row)):
                    break
            elif sum(signs) < 2 or _are_units(row):
                break
            first -= 1
        return first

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
        near = above[:0] if is_spaced else above[-2:] if _are_units(nearest) else above[-1:]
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
        return 0 if _are_units(row) else len({*row} - {""})

    def _has_row_names(self, body: Rows) -> bool:
        """R leaves their header out altogether."""
        return 0 not in self._numeric or [row[0] for _, row in body[:3]] == ["1", "2", "3"]


def _are_units(row: list[str]) -> bool:
    given = [cell for cell in row if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in given) > len(given)


def _uncommented(row: list[str]) -> list[str]:
    first, *rest = row
    return rest if first in ("#", "%") and rest else [first.removeprefix("# "), *rest]
