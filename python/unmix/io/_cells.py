"""From a text file or a spreadsheet to rows of cells."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from ._limits import MAX_TABLE_BYTES, require_within_limit

# Each row that is not empty, with its number in the file.
Rows: TypeAlias = list[tuple[int, list[str]]]

MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."))
_SAMPLE_LINES = 200
_MOST_CELLS = 2**27


class TextLines:
    """The lines of a text table, and what splits them: None for spaces."""

    def __init__(self, path: Path) -> None:
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
        if "\0" in text:
            raise ValueError(
                "it has NUL bytes, as UTF-16 and binary files do; save it as UTF-8 text"
            )
        self.lines = text.split("\n")
        last = [line for line in self.lines[-_SAMPLE_LINES:] if line.strip()]
        self.delimiter = _delimiter(last, self.lines[0])
        self.has_broken_rows = '"' in text and any(line.count('"') % 2 for line in self.lines)

    def cells(self, indices: Sequence[int]) -> Rows:
        """Of the lines at these positions, counted from 0."""
        lines = (self.lines[index] for index in indices)
        if self.delimiter is None:
            # MATLAB's display form has spaces within a complex number: 1.5 - 2i.
            joined = (
                re.sub(r"(?<=[\d.]) ([+-]) (?=[\d.]\S*[ij]\b)", r"\1", line) for line in lines
            )
            lines = (line.replace("\t", " ").strip() for line in joined)
        reader = csv.reader(
            (line + "\n" for line in lines), delimiter=self.delimiter or " ", skipinitialspace=True
        )
        return _not_empty((indices[reader.line_num - 1] + 1, row) for row in reader)


def _not_empty(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    stripped = ((number, [*map(str.strip, row)]) for number, row in rows)
    return [(number, row) for number, row in stripped if any(row)]


def number_in(cell: str) -> complex | None:
    """Reads 1.5, 1+2i, (1+2j) and the like."""
    text = re.sub(r"\s*([+-])\s*", r"\1", cell.replace("\u2212", "-")).replace("+-", "-")
    if "_" in text or not (re.search(r"\d", text) or text.lower().lstrip("+-") in ("inf", "nan")):
        return None
    if text.startswith("(") and not re.search("[ijIJ]", text):
        return None  # Accountants bracket negative numbers
    try:
        return complex(re.sub(r"\*?[iIJ](\)?)$", r"j\1", text))
    except ValueError:
        return None


def looks_numeric(cell: str) -> bool:
    return number_in(cell.replace(",", ".").strip("()")) is not None


def sheet_cells(path: Path) -> Rows:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        require_within_limit(
            sum(member.file_size for member in archive.infolist()), MAX_TABLE_BYTES
        )
    with path.open("rb") as stream:
        sheets = [
            sheet
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True)
            if sheet.sheet_state == "visible"
        ]
        filled, cells = {}, 0
        for sheet in sheets:
            sheet.reset_dimensions()
            rows: Rows = []
            for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
                if (cells := cells + len(row) + 1) > _MOST_CELLS:
                    raise ValueError(f"it has over {_MOST_CELLS:,} cells, which is the limit")
                if any(value is not None for value in row):
                    rows.append((number, ["" if value is None else str(value) for value in row]))
            if len(rows) > 1:
                filled[sheet.title] = rows
    if len(filled) > 1:
        raise ValueError(
            f"it has several sheets of data ({', '.join(filled)}); save the one you mean alone"
        )
    rows = next(iter(filled.values()), [])
    width = max((len(row) for _, row in rows), default=0)
    return _not_empty((number, row + [""] * (width - len(row))) for number, row in rows)


def _delimiter(lines: list[str], first_line: str) -> str | None:
    """The first that gives most lines one width. A comma comes last, as it may be a decimal."""
    for delimiter in ";\t|,":
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter))
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        if width == 1 or 2 * count <= len(lines):
            continue
        spaced_decimals = all(
            re.fullmatch(r"\s*(-?\d+(,\d+)?\s+)+-?\d+(,\d+)?\s*", line) for line in lines[-5:]
        )
        one_named_column = (
            width == 2
            and re.fullmatch(r"[^\W\d]\w*\s*", first_line)
            and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])
        )
        return None if delimiter == "," and (spaced_decimals or one_named_column) else delimiter
    return None
