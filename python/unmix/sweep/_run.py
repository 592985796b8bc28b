"""Deals chunks out to an executor, and sums them in an order that does not depend on it."""

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Progress, as_count, as_seed, thread_limit
from . import _checkpoint
from ._checkpoint import PointState
from ._result import SweepResult
from ._sweeps import Key, Point, Sweep

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_SECONDS_BETWEEN_SAVES = 2


def simulate(
    sweep: Sweep,
    *,
    errors: int = 200,
    trials: int | None = None,
    random_state: int | None = 0,
    executor: "Executor | None" = None,
    threads: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Run a `DetectionSweep` or a `RecoverySweep`. The table does not depend on where it runs.

    Args:
        sweep: The points and methods.
        errors: A point stops once every method has got this many vectors or signals wrong.
        trials: Or after this many: by default a million vectors, or a thousand signals.
        random_state: The seed.
        executor: Any ``concurrent.futures.Executor``; by default, threads.
        threads: How many chunks run at once; by default, this machine's cores. Set it to the size
            of a cluster.
        checkpoint: A file that keeps the progress. If it is there, the sweep resumes from it.
        progress: Called with ``(done, total)`` on this thread.
    """
    from concurrent.futures import ThreadPoolExecutor

    workers = thread_limit(threads, progress) or os.cpu_count() or 1
    budget = sweep.default_trials if trials is None else as_count("trials", trials, most=2**62)
    run = _Run(
        sweep, as_count("errors", errors, most=2**62), budget, as_seed(random_state), checkpoint
    )
    with (
        ThreadPoolExecutor(workers)
        if executor is None
        else contextlib.nullcontext(executor) as pool
    ):
        run.finish(pool, 2 * workers if executor is not None else workers, progress)
    rows = [
        {
            **point,
            "method": method,
            "trials": state.trials,
            **sweep.figures(sums, state.trials),
            **state.predicted,
        }
        for point, state in zip(sweep.points, run.states, strict=True)
        for method, sums in zip(sweep.methods, state.sums, strict=True)
    ]
    return SweepResult(rows, run.settings)


def _run_chunk(sweep: Sweep, key: Key, trials: int) -> tuple[NDArray[np.float64], Point]:
    sums = sweep.run_chunk(key, trials)
    return sums, sweep.predict(sweep.points[key[1]]) if key[2] == 0 else {}


class _Run:
    def __init__(
        self,
        sweep: Sweep,
        errors: int,
        budget: int,
        seed: int,
        checkpoint: str | os.PathLike[str] | None,
    ) -> None:
        self.sweep, self.errors, self.budget, self.seed = sweep, errors, budget, seed
        self.settings = sweep.settings() | {"errors": errors, "trials": budget, "seed": seed}
        self.path = None if checkpoint is None else Path(checkpoint)
        self.states = [PointState() for _ in sweep.points]
        if self.path is not None and self.path.exists():
            self.states = _checkpoint.load(self.path, self.settings, sweep)
        self.asked = [(state.chunks, state.trials) for state in self.states]
        self.arrived: dict[tuple[int, int], tuple[int, NDArray[np.float64], Point]] = {}

    def share_done(self, point: int) -> float:
        state = self.states[point]
        fewest = min((sums[self.sweep.wrong_column] for sums in state.sums), default=0)
        return min(max(fewest / self.errors, state.trials / self.budget), 1)

    def next_chunk(self) -> tuple[Key, int] | None:
        """Of the open point with the fewest under way, since a point may end at any chunk."""
        waiting = [
            point
            for point, (_, trials) in enumerate(self.asked)
            if trials < self.budget and self.share_done(point) < 1
        ]
        if not waiting:
            return None
        point = min(waiting, key=lambda each: self.asked[each][0] - self.states[each].chunks)
        chunk, trials = self.asked[point]
        size = min(
            self.sweep.first_chunk << min(chunk, 20), self.sweep.longest_chunk, self.budget - trials
        )
        self.asked[point] = chunk + 1, trials + size
        return (self.seed, point, chunk), size

    def absorb(self, point: int) -> None:
        while self.share_done(point) < 1 and (point, self.states[point].chunks) in self.arrived:
            state = self.states[point]
            size, sums, predicted = self.arrived.pop((point, state.chunks))
            total = (sums + (state.sums or 0)).tolist()
            # One assignment, so that Ctrl-C never leaves half a chunk counted.
            self.states[point] = PointState(
                state.chunks + 1, state.trials + size, total, state.predicted | predicted
            )

    def finish(self, executor: "Executor", window: int, progress: Progress | None) -> None:
        from concurrent.futures import FIRST_COMPLETED, wait

        flying: dict[Future[Any], tuple[Key, int]] = {}
        points, saved = range(len(self.states)), time.monotonic()
        try:
            while min(map(self.share_done, points)) < 1:
                while len(flying) < window and (chunk := self.next_chunk()):
                    flying[executor.submit(_run_chunk, self.sweep, *chunk)] = chunk
                for future in wait(flying, return_when=FIRST_COMPLETED).done:
                    (_, point, index), size = flying.pop(future)
                    sums, predicted = future.result()
                    self.arrived[point, index] = size, sums, predicted
                    self.absorb(point)
                if time.monotonic() > saved + _SECONDS_BETWEEN_SAVES:
                    self.save()
                    saved = time.monotonic()
                if progress is not None:
                    progress(int(1000 * sum(map(self.share_done, points))), 1000 * len(points))
        finally:
            for future in flying:
                future.cancel()
            self.save()

    def save(self) -> None:
        if self.path is not None and any(state.chunks for state in self.states):
            _checkpoint.save(self.path, self.settings, self.states)
