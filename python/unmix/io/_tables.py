"""Tables as people save them: with titles, headers, text columns, gaps and decimal commas."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .._arguments import thread_count
from . import _text
from ._blocks import Block, BlockReader
from ._cells import Rows, decimal_mark_of
from ._columns import Columns
from ._layout import Layout
from ._limits import MAX_TABLE_BYTES, require_within_limit
from ._sheets import read_sheets, sheet_of_data
from ._table import Table

TABLES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_HEAD_CHARACTERS = 2**17
_HEAD_LINES = 24
_BLOCK_CHARACTERS = 2**21
_MOST_THREADS = 8  # One thread decodes, and feeds no more than these.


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
        others = [f"the sheet {each.title!r}" for each in sheets if each is not sheet]
        columns = _read_sheet(sheet.rows)
    else:
        try:
            columns = _read_text(path, min(thread_count(threads), _MOST_THREADS))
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
    return decimal_mark_of(cells) if "," in "".join(cells) else None


def _read_sheet(rows: Rows) -> Columns:
    layout = Layout(rows)
    reader = BlockReader(layout, "", _decimal_mark(layout.body))
    return Columns(reader, [reader.from_rows(layout.body, 0)], len(rows))


def _read_text(path: Path, threads: int) -> Columns:
    with _text.open_text(path) as stream:
        head = _text.read_lines(stream, _HEAD_CHARACTERS)
        head += "".join(_text.read_lines(stream, 0) for _ in range(_HEAD_LINES - head.count("\n")))
        delimiter, start, length = _text.delimiter_of(head), stream.tell(), head.count("\n")
        tidy = _text.with_single_spaces if delimiter == " " else str
        layout = Layout(_text.split_rows(tidy(head), delimiter), is_spaced=delimiter == " ")
        expected_rows = int(1.2 * (length + 1) * path.stat().st_size / len(head))

        def read_with(decimal_mark: str | None) -> Columns:
            reader = BlockReader(layout, delimiter, decimal_mark)
            stream.seek(start)
            texts = map(tidy, _text.blocks_of(stream, _BLOCK_CHARACTERS))
            blocks = itertools.chain(
                [reader.from_rows(layout.body, length)],
                _in_parallel(reader.from_text, texts, threads),
            )
            return Columns(reader, blocks, expected_rows)

        columns = read_with(mark := _decimal_mark(layout.body))
        # The first commas may come late.
        late = [cell for cells in columns.unread.values() for cell in cells.values() if "," in cell]
        if mark is None and late:
            mark = decimal_mark_of([*late, *(cell for _, row in layout.body for cell in row)])
            return columns if mark is None else read_with(mark)
        return columns


def _in_parallel(
    read: Callable[[str], Iterable[Block]], texts: Iterable[str], threads: int
) -> Iterator[Block]:
    """In order, and with few texts in memory at a time."""
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        waiting: collections.deque[Future[list[Block]]] = collections.deque()
        for text in texts:
            waiting.append(pool.submit(list, read(text)))
            if len(waiting) > threads + 1:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()
