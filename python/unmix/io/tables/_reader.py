"""Tables as people save them: with titles, headers, text columns, gaps and decimal commas."""

import itertools
from pathlib import Path

from .._limits import MAX_TABLE_BYTES, require_within_limit
from . import _text
from ._blocks import BlockReader
from ._cells import Rows, decimal_mark_of
from ._columns import Columns
from ._layout import Layout
from ._parallel import in_parallel
from ._sheets import read_sheets, sheet_of_data
from ._table import Table

TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_WORTH_ARROW = 2**20  # A smaller file is read before Arrow could be imported.
_HEAD_CHARACTERS = 2**16
_HEAD_LINES = 24
_BLOCK_CHARACTERS = 2**20  # A block and its numbers stay in the cache.


def read_table(
    path: Path, chosen: str | None = None, *, is_matrix: bool = False, threads: int | None = None
) -> Table:
    """``chosen`` names a column, or one of several sheets. Totals stay in a bare matrix."""
    require_within_limit(path.stat().st_size, MAX_TABLE_BYTES)
    others = []
    if path.suffix.lower() == ".xlsx":
        sheets = read_sheets(path)
        named = [sheet for sheet in sheets if sheet.title == chosen and len(sheets) > 1]
        (sheet,), chosen = (named, None) if named else ([sheet_of_data(sheets, path)], chosen)
        others = [f"the sheet {each.title!r}" for each in sheets if each is not sheet and not named]
        columns = _read_sheet(sheet.rows)
    else:
        try:
            columns = _read_text(path, threads)
        except UnicodeError:
            raise ValueError("its text is in no one encoding; save it as UTF-8") from None
    table = columns.table(path, is_matrix=is_matrix)
    table.left_out += others
    if chosen is None:
        return table
    index = table.index_of(chosen)
    table.require_readable([index])
    return Table([chosen], table.values[:, [index]], lines=table.lines)


def _decimal_mark(rows: Rows) -> str | None:
    cells = [cell for _, row in rows for cell in row]
    text = "".join(cells)
    return decimal_mark_of(cells) if "," in text or "€" in text else None


def _read_sheet(rows: Rows) -> Columns:
    layout = Layout(rows)
    reader = BlockReader(layout, "", _decimal_mark(layout.body))
    return Columns(reader, [reader.first_block(0)], len(rows))


def _read_text(path: Path, threads: int | None) -> Columns:
    with _text.open_text(path) as stream:
        size = path.stat().st_size
        head = _text.read_lines(stream, size if size < _WORTH_ARROW else _HEAD_CHARACTERS)
        head += "".join(_text.read_lines(stream, 0) for _ in range(_HEAD_LINES - head.count("\n")))
        delimiter, start, length = _text.delimiter_of(head), stream.tell(), head.count("\n")
        is_spaced = delimiter == " "
        rows = _text.split_rows(_text.with_single_spaces(head) if is_spaced else head, delimiter)
        layout = Layout(rows, is_spaced=is_spaced)
        expected_rows = int(1.2 * (length + 1) * size / len(head))
        # Arrow takes some time for each column of each block, so a wide table gets larger ones.
        block_size = _BLOCK_CHARACTERS * min(1 + layout.width // 1000, 16)

        def read_with(decimal_mark: str | None) -> Columns:
            reader = BlockReader(layout, delimiter, decimal_mark)
            stream.seek(start)
            texts = _text.blocks_of(stream, block_size)
            rest = in_parallel(lambda text: [*reader.from_text(text)], texts, threads)
            blocks = itertools.chain(
                [reader.first_block(length)], itertools.chain.from_iterable(rest)
            )
            return Columns(reader, blocks, expected_rows)

        columns = read_with(mark := _decimal_mark(layout.body))
        # The first commas may come late.
        late = [cell for cells in columns.unread.values() for cell in cells.values() if "," in cell]
        if mark is None and late:
            mark = decimal_mark_of([*late, *(cell for _, row in layout.body for cell in row)])
            return columns if mark is None else read_with(mark)
        return columns
