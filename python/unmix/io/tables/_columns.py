"""Joins a table's blocks, and says what is left out of it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._blocks import Block, BlockReader
from ._cells import is_text, is_word, number_in
from ._table import Table, TextColumn
from ._totals import summary_rows


class Columns:
    def __init__(self, reader: BlockReader, blocks: Iterable[Block], expected_rows: int) -> None:
        self.reader = reader
        #: For each column of numbers, the cells that could not be read, by row.
        self.unread: dict[int, dict[int, str]] = defaultdict(dict)
        self._numbers: NDArray[Any] = np.empty((len(reader.numbers), expected_rows))
        self._texts: list[list[Any]] = [[] for _ in reader.texts]
        self._ragged: list[tuple[int, list[str]]] = []
        self._rows, length, lines = 0, 0, []
        for block in blocks:
            self._ragged += [(length + line, row) for line, row in block.ragged]
            for line, row in self._ragged:
                # Words of another width are notes, if no row follows them.
                if reader.layout.is_data(row) or np.any(length + block.lines[-1:] > line):
                    raise ValueError(
                        f"line {line} has {len(row)} cell(s), and the others have "
                        f"{reader.layout.width}"
                    )
            lines.append(length + block.lines)
            length += block.length
            self._append(block)
        self._lines = np.concatenate(lines)

    def _append(self, block: Block) -> None:
        first, end = self._rows, self._rows + len(block.lines)
        kind, room = np.result_type(self._numbers, block.numbers), self._numbers.shape[1]
        if end > room or kind != self._numbers.dtype:
            earlier = self._numbers[:, :first]
            self._numbers = np.empty((len(earlier), room if end <= room else end + end // 2), kind)
            self._numbers[:, :first] = earlier
        self._numbers[:, first:end] = block.numbers
        for slot, row, cell in block.unread:
            self.unread[slot][first + row] = cell
        for pieces, piece in zip(self._texts, block.texts, strict=True):
            pieces.append(piece)
        self._rows = end

    def table(self, path: Path, *, is_matrix: bool) -> Table:
        """A bare matrix keeps a last row that adds up the others, as a design may call for one."""
        layout = self.reader.layout
        labels = [name or f"column {j + 1}" for j, name in enumerate(layout.names)]
        is_bare = is_matrix and not (any(layout.names) or self._texts or self.unread)
        rows, below = (slice(self._rows), []) if is_bare else self._without_summaries()
        texts = {
            j: TextColumn(labels[j], pieces, rows)
            for j, pieces in zip(self.reader.texts, self._texts, strict=True)
        }
        table = Table([], self._numbers, lines=self._lines[rows], left_out=[*layout.left_out])
        count = len(table.lines)
        for slot, j in enumerate(self.reader.numbers):
            values, unread = self._numbers[slot, rows], self._unread_in(slot, rows)
            if unread and len(unread) > np.sum(~np.isnan(values)) and is_text([*unread.values()]):
                cells = [
                    unread.get(row, "" if np.isnan(each) else f"{each:g}")
                    for row, each in enumerate(self._numbers[slot, : self._rows])
                ]
                texts[j] = TextColumn(labels[j], [cells], rows)
            elif not unread and np.isnan(values[:1]).all() and np.isnan(values).all():
                table.left_out += [f"the empty column {labels[j]!r}"] * bool(layout.names[j])
            elif j == 0 and not layout.names[0] and any(layout.names) and _are_row_numbers(values):
                table.left_out.append("the row numbers")
            else:
                if unread:
                    table.faults[len(table.names)] = (
                        f"cannot read {path}: {self._fault(labels[j], unread)}"
                    )
                # In place, as the table may fill half the memory. NumPy skips a copy onto itself.
                self._numbers[len(table.names), :count] = values
                table.names.append(labels[j])
        if not table.names:
            raise ValueError("it has no column of numbers")
        if len(labels) == 1 and (empty := np.ptp(table.lines) + 1 - count):
            table.left_out.append(f"{empty} empty line(s)")  # They may have been missing cells.
        table.values = self._numbers[: len(table.names), :count].T
        table.texts = [texts[j] for j in sorted(texts)]
        table.amounts = [labels[j] for j in self.reader.amounts]
        table.left_out += [*map(str, table.texts), *below]
        return table

    def _without_summaries(self) -> tuple[NDArray[np.intp] | slice, list[str]]:
        """The rows that are neither totals nor notes below, and what to say of the others."""

        def has_word(row: int) -> bool:
            return any(is_word(cells[row]) for cells in self.unread.values() if row in cells)

        end = self._rows
        while (
            end > 1
            and (self._texts or has_word(end - 1))
            and np.isnan(self._numbers[:, end - 1]).all()
        ):
            end -= 1
        notes = len(self._ragged) + self._rows - end
        said = [f"{notes} line(s) below the table"] * bool(notes)
        if totals := summary_rows(self._numbers[:, :end], has_word, bool(self._texts)):
            lines = ", ".join(map(str, self._lines[totals]))
            said.insert(0, f"the totals or averages on line(s) {lines}")
        kept = end - len(totals)
        if not totals or totals[0] == kept:  # A slice copies nothing.
            return slice(kept), said
        return np.delete(np.arange(end), totals), said

    def _unread_in(self, slot: int, rows: NDArray[np.intp] | slice) -> dict[int, str]:
        if not self.unread[slot]:
            return {}
        is_kept = np.zeros(self._rows, bool)
        is_kept[rows] = True
        return {row: cell for row, cell in self.unread[slot].items() if is_kept[row]}

    def _fault(self, name: str, unread: dict[int, str]) -> str:
        row, mark = min(unread), self.reader.decimal_mark
        if number_in(unread[row], "." if mark == "," else ",") is None:
            why = "which is not a plain number"
        elif mark is None:
            why = (
                "whose comma could mark decimals or thousands; save it with decimal points and "
                "no grouping"
            )
        else:
            why = f"but other numbers have decimal {'commas' if mark == ',' else 'points'}"
        return f"line {self._lines[row]} has {unread[row]!r} in column {name!r}, {why}"


def _are_row_numbers(values: NDArray[Any]) -> bool:
    """They rise, unless the rows were shuffled."""
    if np.all(values[1:] > values[:-1]):
        return True
    return np.array_equal(values, values.round()) and len(np.unique(values)) == len(values)
