"""The task that a worker runs, and the sweeps that its process holds for it.

A sweep may carry a large set of channels, so a task names it by a token.
"""

import collections
import contextlib
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ._sweeps import Key, Point, Sweep

#: For as long as their runs last: by `simulate` in its own process, and by Dask's workers.
held: dict[str, Sweep] = {}
#: Other executors' processes are never told that a run is over, so they keep only the latest.
_received: collections.deque[tuple[str, Sweep]] = collections.deque(maxlen=2)


class Chunk(NamedTuple):
    key: Key
    trials: int


class Outcome(NamedTuple):
    sums: NDArray[np.float64]
    predicted: Point


class Ticket(Protocol):
    """Travels with a chunk."""

    token: str

    def is_withdrawn(self) -> bool: ...


class _WithdrawnError(Exception):
    pass


def run_chunk(ticket: Ticket, chunk: Chunk, sweep: Sweep | None = None) -> Outcome | None:
    """None if this process must first be sent the sweep, or if the chunk is no longer wanted."""
    if sweep is not None:
        _received.append((ticket.token, sweep))
    sweep = sweep or held.get(ticket.token) or dict(_received.copy()).get(ticket.token)

    def check(done: int, total: int) -> None:
        if done < total and ticket.is_withdrawn():
            raise _WithdrawnError

    with contextlib.suppress(_WithdrawnError):
        if sweep is not None:
            _, point, index = chunk.key
            sums = sweep.run_chunk(*chunk, check)
            return Outcome(sums, sweep.predict(sweep.points[point]) if index == 0 else {})
    return None
