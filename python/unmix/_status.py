"""The outcome of each problem in a batch."""

import enum
import warnings

import numpy as np
from numpy.typing import NDArray


class Status(enum.IntEnum):
    """An entry of a result's ``status`` array. Zero is success."""

    OK = 0
    INVALID_INPUT = 1
    """A NaN, an infinity, a negative variance or a covariance that is not Hermitian."""
    SINGULAR = 2
    """A matrix that had to be inverted is singular."""
    NOT_CONVERGED = 3
    """The iteration did not settle on an answer that explains the measurements."""
    UNSUITED = 4
    """The problem breaks what the method assumes, as correlated columns or a wrong prior do."""


class StatusWarning(RuntimeWarning):
    """Some problems of a batch failed, which leaves the others unaffected, or a fit did."""


def count_failures(status: NDArray[np.uint8]) -> dict[str, int]:
    """The number of problems with each status other than OK, by name."""
    counts = {code.name: int(np.count_nonzero(status == code)) for code in Status if code}
    return {name: count for name, count in counts.items() if count}


def describe_failures(status: NDArray[np.uint8]) -> str:
    """One sentence with the count of each failure."""
    counts = count_failures(status)
    causes = ", ".join(f"{count} {name}" for name, count in counts.items())
    return f"{sum(counts.values())} of {status.size} problems failed ({causes})"


def warn_of_failures(status: NDArray[np.uint8]) -> None:
    """Warn the caller of a public function, once."""
    warnings.warn(describe_failures(status), StatusWarning, stacklevel=3)
