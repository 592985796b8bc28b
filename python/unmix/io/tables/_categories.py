"""A text column as the 0/1 columns that a regression can use."""

import unicodedata
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ._cells import MISSING, looks_numeric
from ._table import TextColumn

# A category with fewer rows would pass an outlier off as an effect, and each costs a column.
_FEWEST_ROWS = 3
_MOST_CATEGORIES = 256
_MOST_SPELLINGS = 16 * _MOST_CATEGORIES
# In a column of words, these are categories like any other.
_ABSENT = MISSING - {"none", "na", "-"}


class Categories:
    """Letter case, spacing and a final full stop do not tell categories apart. The commonest comes
    first, and those too rare for a column of their own share one."""

    def __init__(self, column: TextColumn, rows: NDArray[np.bool_]) -> None:
        cells = column.cells[rows].tolist()
        counts: Counter[str] = Counter()
        keys, spellings = {}, {"": "(missing)"}
        for cell, count in Counter(cells).most_common(_MOST_SPELLINGS):
            text = " ".join(cell.split()).strip('"')
            key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            keys[cell] = "" if key in _ABSENT else key
            spellings.setdefault(keys[cell], text)
            counts[keys[cell]] += count
        ranked = sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_CATEGORIES]
        common = {key: code for code, key in enumerate(ranked) if counts[key] >= _FEWEST_ROWS}
        codes = {cell: common.get(key, len(common)) for cell, key in keys.items()}
        self._codes: NDArray[np.intp] = np.array([codes.get(cell, len(common)) for cell in cells])
        levels = [spellings[key] for key in common] + ["(other)"] * (len(common) in self._codes)
        self.names = [f"{column.name}={level}" for level in levels]
        #: Why the column cannot be used, as with names, dates and comments.
        self.objection: str | None = None
        if 2 * sum(map(looks_numeric, ranked)) > len(ranked):
            self.objection = "which mixes numbers with words"
        elif np.mean(self._codes == len(common)) > 0.5:
            self.objection = "whose values are too many to be categories"

    def indicators(self) -> NDArray[np.bool_]:
        """``[rows, names]``."""
        return np.eye(len(self.names), dtype=bool)[self._codes]
