"""A header made of numbers: years, wavelengths, or the 0, 1, 2 of pandas."""

import numpy as np
from numpy.typing import NDArray

from ._cells import Rows, is_missing, is_word, number_in


def is_header_of_numbers(rows: Rows, columns: list[int], has_header_above: bool) -> bool:
    """Whether the first row's numbers run one way, and are unlike those of the other rows.

    Where that could also be a matrix, the row is refused.
    """
    line, row = rows[0]
    # Nearly every row of data turns within its first few cells.
    if not _runs_one_way(_values(row, columns[:9])):
        return False
    values = np.array([_values(cells, columns) for _, cells in rows])
    known = ~np.isnan(values[0])
    first, rest = values[0, known], values[1:, known]
    if not (rest.size and _runs_one_way(first)):
        return False
    labels = [j for j, cell in enumerate(row) if is_word(cell) and not is_missing(cell)]
    if np.all(_are_years(first)) and np.all(abs(np.diff(first)) <= 10):
        is_apart = np.mean(_are_years(rest).all(axis=1)) < 0.1
        return bool(is_apart and (len(first) > 1 or (labels and not has_header_above)))
    if has_header_above or len(first) < 2:
        return False
    if np.array_equal(first, range(len(first))) and (np.any(rest % 1 > 0) or not row[0]):
        return True
    if len(first) > 2 and {*labels} & {*columns}:
        return True
    if len(rest) < 10 or not _stands_out(first, rest):
        return False
    if not labels:
        raise ValueError(
            f"line {line} looks like a header of numbers; start it with '# ' if it is one, or put "
            "a header above it"
        )
    return True


def _values(row: list[str], columns: list[int]) -> NDArray[np.float64]:
    numbers = np.array([number_in(row[j].replace(",", ".")) for j in columns], complex).real
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _runs_one_way(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(np.all(steps > 0) or np.all(steps < 0))


def _are_years(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.isin(values, np.arange(1800, 2101))


def _stands_out(first: NDArray[np.float64], rest: NDArray[np.float64]) -> bool:
    """It is whole above fractions, or tops every column. The fewer columns, the more it must."""
    is_whole = np.all(first % 1 == 0) and np.mean(rest % 1 > 0) > 0.8
    margin = 1 if len(first) >= 8 and first[-1] > first[0] else 10
    return bool((is_whole and len(first) > 3) or not np.any(margin * abs(rest) >= first))
