"""A spreadsheet's rows that sum up the others, and would outweigh them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_SUMMARY_ROWS = 6
_COLUMNS_TO_JUDGE = 32
_RECENT_ROWS = 5000
_MOST_SUBTOTALS = 200
_ROWS_IN_A_REPORT = 20_000
# Under this many rows, small whole numbers add up by chance.
_ROWS_TO_BE_SURE = 9


def summary_rows(
    columns: NDArray[Any], has_word: Callable[[int], bool], has_texts: bool
) -> list[int]:
    """Of ``[columns, rows]``. It goes by the numbers, since a label may be in any language.

    ``has_word`` says whether a row has a word in a column of numbers.
    """
    judged, count = columns[:: -(len(columns) // -_COLUMNS_TO_JUDGE)].real, columns.shape[1]
    start = max(count - _MOST_SUMMARY_ROWS, 2)
    with np.errstate(all="ignore"):
        if count <= _ROWS_IN_A_REPORT and (has_texts or has_word(0) or has_word(count - 1)):
            if found := _subtotals(judged):
                return found
            if found := _subtotals(judged[:, ::-1]):  # A pivot table puts them first.
                return [count - 1 - row for row in reversed(found)]
        for row in range(start, count):
            # A count or a minimum may stand between the data and their total.
            for end in range(row, start - 1, -1):
                if _sums_up(judged[:, row], judged[:, :end], has_word(row), has_texts):
                    return [*range(end, count)]
        is_first = count > 2 and _sums_up(judged[:, 0], judged[:, 1:], has_word(0), has_texts)
    return [0] if is_first else []


def _subtotals(columns: NDArray[Any]) -> list[int]:
    """Rows that each add up a run of rows and together cover the table, and any grand total."""
    values, found = np.nan_to_num(columns), [-1]
    sums = values.cumsum(axis=1)
    while (first := found[-1] + 1) < values.shape[1] - 1 and len(found) <= _MOST_SUBTOTALS:
        runs = sums[:, first:-1] - (sums[:, first - 1 : first] if first else 0)
        cells = values[:, first + 1 :]
        matches = (cells != 0) & (abs(cells - runs) <= 1e-3 * abs(runs))
        is_total = 2 * matches.sum(axis=0) > np.count_nonzero(cells, axis=0)
        if not is_total.any():
            break
        found.append(first + 1 + int(is_total.argmax()))
    rows, last = found[1:], columns.shape[1] - 1
    if len(rows) < 2 or rows[-1] < last - 1:
        return []
    # Small whole numbers match by chance, but then do not stand out.
    others = abs(np.delete(values, [*rows, last], axis=1)).max(axis=1)
    if not np.any((others > 0) & (np.median(abs(values[:, rows]), axis=1) > 1.5 * others)):
        return []
    if rows[-1] == last:
        return rows
    grand = np.isclose(values[:, -1], values[:, rows].sum(axis=1), rtol=1e-3) & (values[:, -1] != 0)
    return [*rows, last] if grand.any() else []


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
        # Other columns may hold anything, if one total is nearly exact.
        is_exact = np.any(dwarfs & (abs(cells - sums) < 3e-3 * abs(sums)))
        return bool(matches.sum() >= filled.sum() / (2 if is_exact else 1))
    # A small whole number proves nothing, nor one that its column holds: signs often add up to 1.
    is_new = (recent != abs(cells)[:, None]).all(axis=1)
    telling = matches & is_new & (has_word | (cells % 1 > 0) | (abs(cells) > 20))
    is_long = rows >= _ROWS_TO_BE_SURE
    is_outlying = is_long and np.any(telling & is_sum & (abs(cells) > largest))
    signs = telling.sum() + has_word + (is_outlying and np.any(cells % 1 > 0))
    is_expected = has_word or has_texts or (is_long and is_sum.any())
    return bool(np.array_equal(matches, filled) and signs >= 2 and is_expected)
