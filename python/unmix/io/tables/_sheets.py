"""Workbooks, through openpyxl."""

import zipfile
from pathlib import Path
from typing import NamedTuple

from .._limits import MAX_TABLE_BYTES, require_within_limit
from ._cells import Rows, is_word

_MOST_CELLS = 2**27


class Sheet(NamedTuple):
    title: str
    rows: Rows
    numbers: int
    words: int


def read_sheets(path: Path) -> list[Sheet]:
    """Those that are visible and not empty."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        require_within_limit(sum(each.file_size for each in archive.infolist()), MAX_TABLE_BYTES)
    sheets, cells = [], 0
    with path.open("rb") as stream:
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True):
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()
            rows: Rows = []
            words = 0
            for line, row in enumerate(sheet.iter_rows(values_only=True), start=1):
                if (cells := cells + len(row) + 1) > _MOST_CELLS:
                    raise ValueError(f"it has over {_MOST_CELLS:,} cells, which is the limit")
                texts = ["" if value is None else str(value).strip() for value in row]
                if any(texts):
                    rows.append((line, texts))
                    words += sum(isinstance(value, str) and is_word(value) for value in row)
            if rows:
                width = max(len(row) for _, row in rows)
                filled = sum(len(row) - row.count("") for _, row in rows)
                rows = [(line, row + [""] * (width - len(row))) for line, row in rows]
                sheets.append(Sheet(sheet.title, rows, filled - words, words))
    if not sheets:
        raise ValueError("it is empty")
    return sheets


def sheet_of_data(sheets: list[Sheet], path: Path) -> Sheet:
    """The others must be notes: a single row, far fewer numbers, or fewer among many words."""
    best = max(sheets, key=lambda sheet: (len(sheet.rows) > 1, sheet.numbers))
    rivals = [
        sheet.title
        for sheet in sheets
        if len(sheet.rows) > 1
        and sheet.numbers > best.numbers / (2 if 2 * sheet.words > sheet.numbers else 10)
    ]
    if len(rivals) > 1:
        raise ValueError(
            f"it has several sheets of data ({', '.join(rivals)}); name one as {path}:SHEET"
        )
    return best
