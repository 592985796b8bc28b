"""A header made of numbers: years, wavelengths, doses, or the 0, 1, 2 of pandas."""

import numpy as np
from numpy.typing import NDArray

from ._cells import Rows, is_missing, is_word, number_in


def is_header_of_numbers(rows: Rows, columns: list[int], has_header_above: bool) -> bool:
    """Whether the first row is unlike the others. Where it could be a matrix's, it is refused."""
    line, row = rows[0]
    below = [cells for _, cells in rows[1:] if len(cells) == len(row) > max(columns, default=0)]
    has_corner = not row[0] and all(cells[0] for cells in below)
    # Nearly every row of data turns within its first few cells.
    if not below or not (has_corner or _is_monotonic(_values(row, columns[:9]))):
        return False
    values = np.array([_values(cells, columns) for cells in (row, *below)])
    first, rest = values[0, ~np.isnan(values[0])], values[1:, ~np.isnan(values[0])]
    labels = [j for j, cell in enumerate(row) if is_word(cell) and not is_missing(cell)]
    is_whole = len(first) > 0 and np.all(first % 1 == 0) and np.mean(rest % 1 > 0) > 0.8
    if has_corner and is_whole and len(first) > 1:
        return True
    if not (len(first) and _is_monotonic(first)):
        return False
    if _are_years(first) and np.mean([*map(_are_years, rest)]) < 0.1:
        return len(first) > 1 or (bool(labels) and not has_header_above)
    if has_header_above or len(first) < 2:
        return False
    if np.array_equal(first, range(len(first))) and (np.any(rest % 1 > 0) or has_corner):
        return True
    # A name stands above dates or times.
    if any(all(cells[j][:1].isdigit() for cells in below) for j in labels):
        return True
    if len(rest) < 10:
        return False
    # The fewer the columns, the further the row must stand above the others.
    margin = 1 if len(first) >= 8 and first[-1] > first[0] else 10
    stands_out = (is_whole and len(first) > 3) or not np.any(margin * abs(rest) >= first)
    if stands_out and not labels:
        raise ValueError(
            f"line {line} looks like a header of numbers; start it with '# ' if it is one, or put "
            "a header above it"
        )
    is_lone_run = len(first) > 5 and not any(map(_is_monotonic, rest))
    return bool(labels and (stands_out or is_lone_run or (is_whole and len(first) > 2)))


def _values(row: list[str], columns: list[int]) -> NDArray[np.float64]:
    numbers = np.array([number_in(row[j].replace(",", ".")) for j in columns], complex).real
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _is_monotonic(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(np.all(steps > 0) or np.all(steps < 0))


def _are_years(values: NDArray[np.float64]) -> bool:
    are_near = np.all(abs(np.diff(values)) <= 10)
    return bool(are_near and np.all((values >= 1800) & (values <= 2100) & (values % 1 == 0)))
