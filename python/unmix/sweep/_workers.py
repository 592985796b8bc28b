"""Where chunks run: on threads, or on the caller's executor."""

import contextlib
import dataclasses
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Protocol

from .._arguments import thread_count
from . import _chunks
from ._chunks import Chunk, Outcome
from ._sweeps import Sweep


class Workers(Protocol):
    def window(self) -> int:
        """How many chunks should be under way. It raises if the workers are lost."""

    def submit(self, chunk: Chunk, sweep: Sweep | None) -> Any:
        """A future of `run_chunk`."""

    def result(self, future: Any) -> Outcome | None: ...

    def cancel(self, futures: list[Any]) -> None: ...


@dataclasses.dataclass
class _Ticket:
    token: str
    is_over: bool = False

    def is_withdrawn(self) -> bool:
        return self.is_over


@dataclasses.dataclass
class _Pool:
    executor: Executor
    ticket: _Ticket
    size: int
    is_own: bool = False

    def window(self) -> int:
        return self.size

    def submit(self, chunk: Chunk, sweep: Sweep | None) -> Any:
        try:
            return self.executor.submit(_chunks.run_chunk, self.ticket, chunk, sweep)
        except RuntimeError as error:
            # Python shuts the pool down as it exits. Only SystemExit ends a thread quietly.
            if self.is_own and threading.current_thread().daemon and "shutdown" in str(error):
                raise SystemExit from None
            raise

    def result(self, future: Future[Outcome | None]) -> Outcome | None:
        return future.result()

    def cancel(self, futures: list[Future[Any]]) -> None:
        for future in futures:
            future.cancel()


@contextlib.contextmanager
def workers_for(sweep: Sweep, executor: Any, threads: int | None) -> Iterator[Workers]:
    """On leaving, chunks that are under way are told to stop, and nothing waits for them."""
    ticket, count = _Ticket(uuid.uuid4().hex), thread_count(threads)
    with contextlib.ExitStack() as cleanup:
        _chunks.held[ticket.token] = sweep
        cleanup.callback(_chunks.held.pop, ticket.token, None)
        cleanup.callback(setattr, ticket, "is_over", True)
        if executor is None:
            pool = ThreadPoolExecutor(count)
            cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
            yield _Pool(pool, ticket, count, is_own=True)
        elif any(each.__module__.startswith("distributed.") for each in type(executor).__mro__):
            from ._dask import Cluster

            yield cleanup.enter_context(
                contextlib.closing(Cluster(executor, ticket.token, sweep, threads))
            )
        else:
            yield _Pool(executor, ticket, 2 * count)  # The second half hides the round trip.
