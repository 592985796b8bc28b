"""A spreadsheet's last rows often sum up the others, and would outweigh them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_SUMMARY_ROWS = 6
_COLUMNS_TO_JUDGE = 32
_RECENT_ROWS = 5000
# Under this many rows, small whole numbers add up by chance.
_ROWS_TO_BE_SURE = 9


def first_summary_row(
    columns: NDArray[Any], has_word: Callable[[int], bool], has_texts: bool
) -> int | None:
    """Of ``[columns, rows]``. It goes by the numbers, since a label may be in any language.

    ``has_word`` says whether a row has a word in a column of numbers.
    """
    judged, count = columns[:: -(len(columns) // -_COLUMNS_TO_JUDGE)].real, columns.shape[1]
    for row in range(max(count - _MOST_SUMMARY_ROWS, 2), count):
        with np.errstate(all="ignore"):
            if _sums_up(judged[:, row], judged[:, :row], has_word(row), has_texts):
                return row
    return None


def _sums_up(cells: NDArray[Any], above: NDArray[Any], has_word: bool, has_texts: bool) -> bool:
    """Whether the cells are the sums or the means of their columns, beyond chance."""
    recent, rows = abs(above[:, -_RECENT_ROWS:]), above.shape[1]
    largest = np.fmax.reduce(recent, axis=1)
    dwarfs = (largest > 0) & (abs(cells) > 3 * largest)
    if rows > _RECENT_ROWS and not (has_word or dwarfs.any()):
        return False
    sums = np.nansum(above, axis=1)
    means = sums / np.sum(~np.isnan(above), axis=1)
    # The cells above may be shown rounded, so a total that dwarfs them may be 1% off.
    is_sum = abs(cells - sums) < np.where(dwarfs, 1e-2, 1e-4) * abs(sums)
    spread = np.fmax.reduce(above, axis=1) - np.fmin.reduce(above, axis=1)
    is_mean = abs(cells - means) < 2e-3 * np.minimum(abs(means), spread)
    filled = ~np.isnan(cells) & (largest > 0)
    matches = filled & (is_sum | is_mean)
    if np.any(is_sum & dwarfs):
        return bool(2 * matches.sum() >= filled.sum())
    # A small whole number proves nothing, nor one that its column holds: signs often add up to 1.
    is_new = (recent != abs(cells)[:, None]).all(axis=1)
    telling = matches & is_new & (has_word | (cells % 1 > 0) | (abs(cells) > 20))
    is_long = rows >= _ROWS_TO_BE_SURE
    signs = telling.sum() + has_word + (is_long and np.any(telling & is_sum & (cells % 1 > 0)))
    is_expected = has_word or has_texts or (is_long and is_sum.any())
    return bool(np.array_equal(matches, filled) and signs >= 2 and is_expected)
