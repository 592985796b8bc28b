"""Which chunk runs next, and their sums, in an order that does not depend on where they ran."""

import heapq

from ._checkpoint import PointState
from ._chunks import Chunk, Outcome
from ._sweeps import Sweep

_STEPS_A_POINT = 1000


class Schedule:
    """No step looks at every point, so that a sweep's time is in proportion to their number."""

    def __init__(
        self, sweep: Sweep, states: list[PointState], errors: int, budget: int, seed: int
    ) -> None:
        self.states = states
        self._sweep, self._errors, self._budget, self._seed = sweep, errors, budget, seed
        self._asked = [(state.chunks, state.trials) for state in states]
        self._arrived: dict[tuple[int, int], tuple[int, Outcome]] = {}
        #: Pairs of the chunks under way and the point. Those that are out of date are skipped.
        self._queue = [(0, point) for point in range(len(states))]
        self.done = sum(map(self._steps_done, range(len(states))))
        self.total = _STEPS_A_POINT * len(states)

    def _is_open(self, point: int) -> bool:
        return self._steps_done(point) < _STEPS_A_POINT

    def next_chunk(self) -> Chunk | None:
        """Of the open point with the fewest under way, since a point may end at any chunk."""
        while self._queue:
            under_way, point = heapq.heappop(self._queue)
            index, trials = self._asked[point]
            if (
                under_way == self._under_way(point)
                and trials < self._budget
                and self._is_open(point)
            ):
                doubled = self._sweep.first_chunk << min(index, 20)
                size = min(doubled, self._sweep.longest_chunk, self._budget - trials)
                self._asked[point] = index + 1, trials + size
                heapq.heappush(self._queue, (under_way + 1, point))
                return Chunk((self._seed, point, index), size)
        return None

    def absorb(self, chunk: Chunk, outcome: Outcome) -> None:
        _, point, index = chunk.key
        self._arrived[point, index] = chunk.trials, outcome
        before = self._steps_done(point)
        while self._is_open(point) and (point, self.states[point].chunks) in self._arrived:
            state = self.states[point]
            size, (sums, predicted) = self._arrived.pop((point, state.chunks))
            total = (sums + (state.sums or 0)).tolist()
            # One assignment, so that Ctrl-C never leaves half a chunk counted.
            self.states[point] = PointState(
                state.chunks + 1, state.trials + size, total, state.predicted | predicted
            )
        self.done += self._steps_done(point) - before
        heapq.heappush(self._queue, (self._under_way(point), point))

    def _under_way(self, point: int) -> int:
        return self._asked[point][0] - self.states[point].chunks

    def _steps_done(self, point: int) -> int:
        """In whole numbers, so that the last step means that the point is done."""
        state = self.states[point]
        fewest = int(min((sums[self._sweep.wrong_column] for sums in state.sums), default=0))
        steps = max(
            _STEPS_A_POINT * fewest // self._errors, _STEPS_A_POINT * state.trials // self._budget
        )
        return min(steps, _STEPS_A_POINT)
