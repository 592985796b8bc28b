"""A stretch of a table's lines, as columns of numbers and of text."""

import contextlib
import functools
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _text
from ._cells import AMOUNT_SIGN, Rows, is_missing, is_text, number_in
from ._layout import Layout

_SMALLEST_RETRY = 2**15


@dataclass
class Block:
    length: int
    """In lines, of which some may hold no row."""
    lines: NDArray[np.intp]
    """Of each row, counted from 1 within the block."""
    numbers: NDArray[Any]
    """``[columns, rows]``, with NaN for a cell that is missing or cannot be read."""
    texts: list[Any]
    unread: list[tuple[int, int, str]] = field(default_factory=list)
    """The column, row and text of each such cell."""
    ragged: Rows = field(default_factory=list)


class _Cells(NamedTuple):
    lines: NDArray[np.intp]
    columns: list[tuple[str, ...]]
    ragged: Rows


class BlockReader:
    """The table's first rows say which columns are text, and which Arrow can read as numbers."""

    def __init__(self, layout: Layout, delimiter: str, decimal_mark: str | None) -> None:
        self.layout, self.delimiter, self.decimal_mark = layout, delimiter, decimal_mark
        self._first = self._split(layout.body)
        columns = self._first.columns
        self.texts = [j for j, cells in enumerate(columns) if is_text(cells)]
        self.numbers = sorted({*range(len(columns))} - {*self.texts})
        if not self.numbers:
            raise ValueError("it has no column of numbers")
        self.amounts = {
            j for j in self.numbers if AMOUNT_SIGN.search(next(filter(None, columns[j]), ""))
        }

    @functools.cached_property
    def _kinds(self) -> list[_text.Kind]:
        kinds: list[_text.Kind] = ["text"] * len(self.layout.names)
        for j in self.numbers:
            cells = self._first.columns[j]
            is_plain = any(cells) and _as_floats(cells, self.decimal_mark) is not None
            kinds[j] = "numbers" if is_plain else "distinct"
        return kinds

    def first_block(self, length: int) -> Block:
        """Of the rows that showed the layout."""
        return self._from_cells(self._first, length)

    def _from_cells(self, cells: _Cells, length: int) -> Block:
        lines, columns, ragged = cells
        numbers, unread = [], []
        for slot, j in enumerate(self.numbers):
            values, failed = _read_cells(columns[j], self.decimal_mark)
            numbers.append(values)
            unread += [(slot, row, columns[j][row]) for row in failed]
        texts = [[*columns[j]] for j in self.texts]
        return Block(
            length,
            lines,
            np.array(numbers).reshape(len(numbers), len(lines)),
            texts,
            unread,
            ragged,
        )

    def from_text(self, text: str) -> Iterator[Block]:
        """Only the few lines around an irregular one are read cell by cell."""
        text = _text.with_single_spaces(text) if self.delimiter == " " else text
        batch = _text.parse_regular(text, self.delimiter, self.decimal_mark, self._kinds)
        if batch is not None:
            yield self._from_batch(batch, text)
        elif (
            len(text) > _SMALLEST_RETRY
            and (parts := [*_text.blocks_of(io.StringIO(text), len(text) // 16)])[1:]
        ):
            for part in parts:
                yield from self.from_text(part)
        else:
            yield self._from_cells(
                self._split(_text.split_rows(text, self.delimiter)), text.count("\n")
            )

    def _from_batch(self, batch: Any, text: str) -> Block:
        plain = [j for j in self.numbers if self._kinds[j] == "numbers"]
        numbers = np.empty((0, len(batch)))
        if plain:
            numbers = np.asarray(batch.select(plain).to_tensor(null_to_nan=True, row_major=False)).T
        unread = []
        if len(plain) < len(self.numbers):
            columns = [*numbers]
            for slot, j in enumerate(self.numbers):
                if self._kinds[j] == "distinct":
                    cells = [*map(str.strip, batch.column(j).dictionary.to_pylist())]
                    codes: NDArray[Any] = np.from_dlpack(batch.column(j).indices)
                    values, failed = _read_cells(cells, self.decimal_mark)
                    columns.insert(slot, values[codes])
                    unread += [
                        (slot, row, cells[codes[row]])
                        for row in np.flatnonzero(np.isin(codes, failed)).tolist()
                    ]
            numbers = np.array(columns)
        lines = np.arange(1, len(batch) + 1)
        texts = [batch.column(j) for j in self.texts]
        return _without_empty_lines(
            Block(len(batch), lines, numbers, texts, unread), text, self.delimiter
        )

    def _split(self, rows: Rows) -> _Cells:
        regular, ragged = self.layout.split(rows)
        columns = [*zip(*(row for _, row in regular), strict=True)]
        lines = np.array([line for line, _ in regular], np.intp)
        return _Cells(lines, columns or [()] * len(self.layout.names), ragged)


def _without_empty_lines(block: Block, text: str, delimiter: str) -> Block:
    """Arrow gives them as rows in which every number is missing."""
    suspects = np.flatnonzero(np.isnan(block.numbers[0]))
    suspects = suspects[np.isnan(block.numbers[:, suspects]).all(axis=0)]
    lines = text.split("\n") if len(suspects) else []
    if not (empty := [row for row in suspects if not lines[row].strip(f' \t"{delimiter}')]):
        return block
    kept = np.delete(block.lines - 1, empty)
    texts = [np.array(each.to_pylist(), object)[kept].tolist() for each in block.texts]
    unread = [(slot, int(kept.searchsorted(row)), cell) for slot, row, cell in block.unread]
    return Block(block.length, kept + 1, block.numbers[:, kept], texts, unread)


def _as_floats(cells: Sequence[str], decimal_mark: str | None) -> NDArray[np.float64] | None:
    """None unless every cell is a plain number or missing."""
    joined = "".join(cells)
    if "_" in joined or (decimal_mark == "," and "." in joined):
        return None
    if decimal_mark == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    with contextlib.suppress(ValueError):
        return np.array(cells, float)
    with contextlib.suppress(ValueError):
        return np.array(["nan" if is_missing(cell) else cell for cell in cells], float)
    return None


def _read_cells(cells: Sequence[str], decimal_mark: str | None) -> tuple[NDArray[Any], list[int]]:
    """The values, and the positions of the cells that have none."""
    if (floats := _as_floats(cells, decimal_mark)) is not None:
        return floats, []
    found = [np.nan if is_missing(cell) else number_in(cell, decimal_mark) for cell in cells]
    values = np.array([np.nan if each is None else each for each in found], complex)
    failed = [index for index, each in enumerate(found) if each is None]
    return (values if values.imag.any() else values.real), failed
