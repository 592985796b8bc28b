"""Side-by-side timing, and the table it is reported in."""

import ctypes
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared/data"
Case = TypeVar("Case", bound=tuple[Any, ...])


@dataclass
class Row:
    """Seconds for one unit of work, ours and the peer's."""

    case: str
    ours: float
    peer_name: str
    peer: float
    goal: float = 2
    note: str = ""
    flops: float = 0
    """The single-precision operations in our unit of work, where they can be counted."""
    peak_goal: float = float("inf")
    """A share of the FMA peak that also meets the goal."""

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def is_yardstick(self) -> bool:
        """Whether it is held to a yardstick, not raced with a peer, and so has a lower goal."""
        return self.goal < 2


@dataclass
class Native:
    """The C++ benchmark program."""

    build: Path

    def __call__(self, *arguments: object) -> list[float]:
        program = self.build / "bench/native/unmix_bench"
        printed = subprocess.check_output([program, *map(str, arguments)], text=True)
        return [float(word) for word in printed.split()]


def race(*contestants: Callable[[], object], seconds: float = 0.3, rounds: int = 3) -> list[float]:
    """Each one's best time. They take turns, so that a slow spell of the machine hits them all."""
    best = [float("inf")] * len(contestants)
    for _ in range(rounds):
        for index, work in enumerate(contestants):
            deadline = time.perf_counter() + seconds / rounds
            while (start := time.perf_counter()) < deadline:
                work()
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def selected(cases: list[Case]) -> list[Case]:
    """Those whose name, which comes first, matches the pattern in the environment's CASE."""
    return [case for case in cases if re.search(os.environ.get("CASE", ""), case[0])]


def memory_taken(work: Callable[[], object]) -> tuple[float, object]:
    """The megabytes by which ``work`` raises the resident memory, and its result, which counts."""

    def kilobytes(field: str) -> int:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak
    before = kilobytes("VmRSS:")
    result = work()
    return (kilobytes("VmHWM:") - before) / 1e3, result


def run_python(program: str) -> str:
    return subprocess.check_output([sys.executable, "-c", program], text=True)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


HEADER = (
    "| Case | unmix | Peer | Its time | Ratio | Goal | FMA peak | Notes |\n"
    "|---|--:|---|--:|--:|--:|--:|---|"
)


def format_row(row: Row, peak: float) -> str:
    share = f"{row.flops / row.ours / peak:.0%}" if row.flops else ""
    goal = f"{row.goal:g}x" + (f" or {row.peak_goal:.0%}" if row.peak_goal <= 1 else "")
    if row.ratio < row.goal and row.flops / row.ours / peak < row.peak_goal:
        goal += " (missed)"
    ratio = f"{row.ratio:.{0 if row.ratio >= 20 else 1 if row.ratio >= 2 else 2}f}x"
    cells = (row.case, duration(row.ours), row.peer_name, duration(row.peer), ratio, goal, share)
    return f"| {' | '.join(cells)} | {row.note} |"
