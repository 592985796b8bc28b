"""A Dask cluster, whose workers come and go, and whose scheduler may vanish."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import distributed

from . import _chunks
from ._chunks import Chunk, Outcome
from ._sweeps import Sweep

_SECONDS_BETWEEN_COUNTS = 0.5
_SECONDS_TO_ANSWER = 60
# An adaptive cluster grows only for work that it can see waiting.
_MOST_BACKLOG = 32


@dataclasses.dataclass
class _Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands it once to every worker, however late that joins."""

    token: str
    sweep: Sweep

    def setup(self, worker: object) -> None:
        _chunks.held[self.token] = self.sweep

    def teardown(self, worker: object) -> None:
        _chunks.held.pop(self.token, None)


@dataclasses.dataclass
class _Ticket:
    token: str
    task: str

    def is_withdrawn(self) -> bool:
        task = distributed.get_worker().state.tasks.get(self.task)
        return task is not None and task.state == "cancelled"


class Cluster:
    def __init__(self, executor: Any, token: str, sweep: Sweep, threads: int | None) -> None:
        """``executor`` is a client, or what its ``get_executor`` returns."""
        self._client = getattr(executor, "_client", executor)
        self._options = {**getattr(executor, "_kwargs", {}), "pure": False}
        self._address = self._client.scheduler.address
        self._token, self._threads, self._limit = token, 0, threads
        self._backlog = min(len(sweep.points), _MOST_BACKLOG)
        self._submitted, self._next_count, self._is_lost = 0, 0.0, False
        with self._asking():
            self._client.register_plugin(_Delivery(token, sweep), name=token)

    def window(self) -> int:
        with self._asking():
            if time.monotonic() > self._next_count:
                counts = self._client.nthreads(callback_timeout=_SECONDS_TO_ANSWER)
                self._threads = sum(counts.values())
                self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return 2 * self._limit if self._limit else 2 * self._threads + self._backlog

    def submit(self, chunk: Chunk, sweep: Sweep | None) -> Any:
        self._submitted += 1
        ticket = _Ticket(self._token, f"unmix-{self._token}-{self._submitted}")
        with self._asking():
            return self._client.submit(
                _chunks.run_chunk, ticket, chunk, sweep, key=ticket.task, **self._options
            )

    def result(self, future: Any) -> Outcome | None:
        with self._asking():
            outcome: Outcome | None = future.result()
        return outcome

    def cancel(self, futures: list[Any]) -> None:
        with contextlib.suppress(ConnectionError), self._asking():
            self._client.cancel(futures)

    def close(self) -> None:
        with contextlib.suppress(ConnectionError), self._asking():
            self._client.unregister_worker_plugin(self._token)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        """A client that has lost its scheduler tries again for a while before it says so."""
        lost = ConnectionError(f"lost the Dask scheduler at {self._address}")
        if self._is_lost or self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:
            self._is_lost = isinstance(error, OSError) or self._client.status != "running"
            if self._is_lost:
                raise lost from error
            raise
