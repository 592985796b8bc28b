"""Runs a sweep: deals its chunks out, and keeps its checkpoint."""

import contextlib
import os
import queue
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._arguments import Progress, as_count, as_seed, thread_limit
from . import _checkpoint
from ._checkpoint import PointState
from ._chunks import Chunk
from ._result import SweepResult
from ._schedule import Schedule
from ._sweeps import Sweep

if TYPE_CHECKING:
    from ._workers import Workers

_SECONDS_BETWEEN_SAVES = 2
_SECONDS_BETWEEN_LOOKS = 0.2


def simulate(
    sweep: Sweep,
    *,
    errors: int = 200,
    trials: int | None = None,
    random_state: int | None = 0,
    executor: Any = None,
    threads: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Run a `DetectionSweep` or a `RecoverySweep`. The table does not depend on where it runs.

    Args:
        sweep: The points and methods.
        errors: A point stops once every method has got this many vectors, blocks or signals wrong.
        trials: Or after this many: by default a million vectors, 20,000 blocks or 1,000 signals.
        random_state: The seed.
        executor: Any ``concurrent.futures.Executor``, or a Dask client; by default, threads.
        threads: How many chunks run at once; by default, as many as this process has cores, or as
            Dask's workers have threads. With another executor, set it to that one's size.
        checkpoint: A file that keeps the progress. If it is there, the sweep resumes from it.
        progress: Called with ``(done, total)`` on this thread.
    """
    from ._workers import workers_for

    thread_limit(threads, progress)
    budget = sweep.default_trials if trials is None else as_count("trials", trials, most=2**62)
    errors, seed = as_count("errors", errors, most=2**62), as_seed(random_state)
    settings = sweep.settings() | {"errors": errors, "trials": budget, "seed": seed}
    path = None if checkpoint is None else Path(checkpoint)
    states = [PointState() for _ in sweep.points]
    if path is not None and path.exists():
        states = _checkpoint.load(path, settings, sweep)

    def save() -> None:
        if path is not None and any(state.chunks for state in states):
            _checkpoint.save(path, settings, states)

    with workers_for(sweep, executor, threads) as workers:
        _finish(sweep, Schedule(sweep, states, errors, budget, seed), workers, save, progress)
    rows = [
        {
            **point,
            "method": method,
            "trials": state.trials,
            **sweep.figures(sums, state.trials),
            **state.predicted,
        }
        for point, state in zip(sweep.points, states, strict=True)
        for method, sums in zip(sweep.methods, state.sums, strict=True)
    ]
    return SweepResult(rows, settings)


def _finish(
    sweep: Sweep,
    schedule: Schedule,
    workers: "Workers",
    save: Callable[[], None],
    progress: Progress | None,
) -> None:
    under_way: dict[Any, Chunk] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def start(chunk: Chunk, *, with_sweep: bool = False) -> None:
        future = workers.submit(chunk, sweep if with_sweep else None)
        under_way[future] = chunk
        future.add_done_callback(finished.put)

    next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
    try:
        while schedule.done < schedule.total:
            window = workers.window()
            while len(under_way) < window and (chunk := schedule.next_chunk()):
                start(chunk)
            with contextlib.suppress(queue.Empty):
                future = finished.get(timeout=_SECONDS_BETWEEN_LOOKS)
                chunk = under_way.pop(future)
                if (outcome := workers.result(future)) is None:
                    start(chunk, with_sweep=True)
                else:
                    schedule.absorb(chunk, outcome)
                    if progress is not None:
                        progress(schedule.done, schedule.total)
            if (now := time.monotonic()) > next_save:
                save()
                # A grid of many points is slow to save, and gets a twentieth of the time at most.
                next_save = now + max(_SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - now))
    finally:
        save()
        workers.cancel([*under_way])
