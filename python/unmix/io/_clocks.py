"""Columns that count rows or time, and so are no measurements."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_STEPS = 9
_FIRST_ROWS = 4096


def ticks_evenly(column: NDArray[Any]) -> bool:
    """A counter, which may wrap or restart, or a clock, which may be rounded.

    A column that the table is merely sorted by does not.
    """
    values = column[:_FIRST_ROWS].real
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if np.count_nonzero(steps) < _FEWEST_STEPS:
        return False
    usual = np.median(steps[steps != 0])
    if usual and usual % 1 == 0 and np.mean(steps == usual) > 0.85:
        return True
    line = np.linspace(values[0], values[-1], len(values))
    sizes = np.unique(np.round(steps / (usual or 1), 2))
    return bool(
        sizes[0] >= 0
        and len(sizes) <= 3
        and abs(values - line).max() <= abs(steps).max() < np.ptp(values) / 5
    )


def counts_time(column: NDArray[Any]) -> bool:
    """In a recording, also any column that runs one way, but for a little jitter."""
    return ticks_evenly(column) or (_runs_one_way(column[:_FIRST_ROWS]) and _runs_one_way(column))


def _runs_one_way(column: NDArray[Any]) -> bool:
    steps = np.diff(column.real[np.isfinite(column)])
    return bool(
        np.count_nonzero(steps) >= _FEWEST_STEPS and abs(steps.sum()) > 0.99 * abs(steps).sum()
    )
