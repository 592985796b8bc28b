"""A table of numbers, and the ways to name its columns."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CELLS_IN_CACHE = 2**16


@dataclass(eq=False)
class TextColumn:
    name: str
    pieces: list[Any]
    """Lists of cells, or Arrow's arrays. Most commands never need them as Python's strings."""
    rows: NDArray[np.intp] | slice
    """Which of those cells are in the table."""

    @functools.cached_property
    def cells(self) -> NDArray[np.object_]:
        lists = (each if isinstance(each, list) else each.to_pylist() for each in self.pieces)
        return np.concatenate([np.array(each, object) for each in lists])[self.rows]

    def __str__(self) -> str:
        return f"the text column {self.name!r}"


@dataclass
class Table:
    names: list[str]
    values: NDArray[Any]
    """``[rows, numeric columns]``, with NaN for a missing cell."""
    lines: NDArray[np.intp] | range = field(default=range(0), kw_only=True)
    """Where each row is in the file."""
    left_out: list[str] = field(default_factory=list, kw_only=True)
    texts: list[TextColumn] = field(default_factory=list, kw_only=True)
    """They are in `left_out` too."""
    amounts: list[str] = field(default_factory=list, kw_only=True)
    """The columns that were written as money or percentages."""
    faults: dict[int, str] = field(default_factory=dict, kw_only=True)
    """Why a column cannot be used. That matters only once it is."""

    def index_of(self, name: str) -> int:
        """The column with this name, in any letter case, or with this position, counted from 0."""
        if (index := _position(name, self.names)) is not None:
            return index
        if name.strip().isdecimal() and int(name) < len(self.names):
            return int(name)
        raise ValueError(
            f"there is no column of numbers named {name!r}; there are {', '.join(self.names)}"
        )

    def text_named(self, name: str) -> TextColumn | None:
        """The text column with this name, or None if no column or one of numbers has it."""
        index = _position(name, self._all_names())
        return (
            None
            if index is None or index < len(self.names)
            else self.texts[index - len(self.names)]
        )

    def split_list(self, text: str) -> list[str]:
        """The items of a list such as ``a,b``. A column's name may itself hold commas."""
        pieces, items = text.split(","), []
        while pieces:
            joined = (",".join(pieces[:count]) for count in range(min(len(pieces), 9), 1, -1))
            names = (each for each in joined if _position(each, self._all_names()) is not None)
            items.append(next(names, pieces[0]))
            del pieces[: items[-1].count(",") + 1]
        return items

    def indices_of(self, items: Iterable[str]) -> list[int]:
        """Of names, positions and ranges such as ``2-5`` or ``Fz-Oz``, each column once."""
        return [*dict.fromkeys(index for item in items for index in self._range(item))]

    def select(self, text: str) -> list[int]:
        return self.indices_of(self.split_list(text))

    def take(self, columns: list[int], rows: NDArray[np.bool_]) -> NDArray[Any]:
        """Those cells, in a single copy. The table gives its own up, as it may be huge."""
        taken = np.empty((len(columns), np.count_nonzero(rows)), self.values.dtype)
        done, step = 0, 1 + _CELLS_IN_CACHE // len(self.names)
        for first in range(0, len(rows), step):
            block = self.values[first : first + step].T[columns]
            kept = rows[first : first + step]
            block = block if kept.all() else block.compress(kept, axis=1)
            taken[:, done : done + block.shape[1]] = block
            done += block.shape[1]
        self.values = self.values[:0].copy()
        return taken.T

    def is_mostly_empty(self, index: int) -> bool:
        """As a column of markers is, or of notes beside the table."""
        sample = self.values[:: 1 + len(self.values) // _CELLS_IN_CACHE, index]
        return bool(np.isnan(sample).mean() > 0.5)

    def require_readable(self, columns: Iterable[int]) -> None:
        for index in columns:
            if index in self.faults:
                raise ValueError(self.faults[index])

    def require_complete(self) -> None:
        self.require_readable(self.faults)
        for row, column in np.argwhere(np.isnan(self.values))[:1]:
            raise ValueError(
                f"line {self.lines[row]} has no value in column {self.names[column]!r}"
            )

    def _all_names(self) -> list[str]:
        return [*self.names, *(column.name for column in self.texts)]

    def _range(self, item: str) -> Iterable[int]:
        dashes = () if _position(item, self.names) is not None else re.finditer("-", item)
        for dash in dashes:
            ends = item[: dash.start()], item[dash.end() :]
            if all(
                end.strip().isdecimal() or _position(end, self.names) is not None for end in ends
            ):
                first, last = sorted(map(self.index_of, ends))
                return range(first, last + 1)
        return [self.index_of(item)]


def _position(name: str, names: list[str]) -> int | None:
    for key in (str.strip, lambda text: re.sub(r",\s*", ",", text.strip(' ."').casefold())):
        matches = [index for index, held in enumerate(names) if key(held) == key(name)]
        if len(matches) > 1:
            raise ValueError(f"several columns are named {name!r}")
        if matches:
            return matches[0]
    return None
