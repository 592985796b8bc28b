"""Columns that count rows or time, and so are no measurements."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_STEPS = 9
_FIRST_ROWS = 4096
_CLOCK_NAME = re.compile(r"time|clock|stamp|^t\b|^sec", re.IGNORECASE)


def counts_rows(name: str, column: NDArray[Any]) -> bool:
    """A counter, which may wrap, or a clock that ticks evenly, though it may be rounded.

    A table may be sorted by a measurement, or be a grid, so a clock also needs the name of one.
    """
    values = column[:_FIRST_ROWS].real
    steps = np.diff(values)
    if np.count_nonzero(steps) < _FEWEST_STEPS:
        return False
    if np.mean(steps == 1) > 0.97:
        return True
    if not (_CLOCK_NAME.search(name) and np.isfinite(values).all() and steps.min() >= 0):
        return False
    line = np.linspace(values[0], values[-1], len(values))
    is_even = np.ptp(steps[steps > 0]) <= steps.max() / 2
    return bool(is_even and abs(values - line).max() <= steps.max())


def counts_time(column: NDArray[Any]) -> bool:
    """Of a recording: a counter that wraps, or whatever runs one way but for a little jitter."""
    steps = _steps(column[:_FIRST_ROWS])
    if np.count_nonzero(steps) < _FEWEST_STEPS:
        return False
    usual = np.median(steps)
    wraps = usual != 0 and usual % 1 == 0 and np.mean(steps == usual) > 0.85
    return bool(wraps or (_runs_one_way(steps) and _runs_one_way(_steps(column))))


def _steps(column: NDArray[Any]) -> NDArray[Any]:
    steps: NDArray[Any] = np.diff(column.real[np.isfinite(column)])
    return steps


def _runs_one_way(steps: NDArray[Any]) -> bool:
    return bool(abs(steps.sum()) > 0.99 * abs(steps).sum())
