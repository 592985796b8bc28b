"""Sweeps beside the bare solvers that they run, so the goal is a share of those."""

import functools
import os
import subprocess
import sys
from collections.abc import Iterator

import unmix
from harness import Native, Row, race
from links import draw_link
from problems import draw_problem, single


def overhead(native: Native) -> Iterator[Row]:
    cases = [
        ((4, 4), "16qam", 20, "auto"),
        ((4, 4), "16qam", 20, "ep"),
        ((16, 16), "16qam", 18, "auto"),
        ((16, 16), "16qam", 18, "ep"),
        ((64, 16), "64qam", 16, "auto"),
        ((16, 16), "16qam", 18, "lmmse"),
    ]
    for size, modulation, snr_db, method in cases:
        count = 2**21 // (size[0] * size[1])
        sweep = unmix.DetectionSweep(size, modulation, snr_db, methods=method)
        link = draw_link(size, modulation, snr_db, count)
        swept, bare = race(
            functools.partial(unmix.simulate, sweep, trials=4 * count, errors=10**9, threads=1),
            functools.partial(link.detect, method=method, outputs="llr", threads=1),
        )
        yield Row(
            f"Sweep of {method}, {size[0]}x{size[1]}",
            swept / (4 * count),
            "the bare detector",
            bare / count,
            0.7,
        )

    problem = draw_problem(count=4000)
    swept, bare = race(
        functools.partial(unmix.simulate, unmix.RecoverySweep(), trials=20_000, threads=1),
        functools.partial(unmix.recover, single(problem.y), single(problem.a), threads=1),
        rounds=2,
    )
    yield Row("Sweep of recovery, 250x500", swept / 20_000, "the bare solver", bare / 4000, 0.7)


def drawing(native: Native) -> Iterator[Row]:
    """Beside the first release, whose Python is named by BASELINE."""
    if "BASELINE" not in os.environ:
        return
    program = """
import timeit, unmix
sweep = unmix.DetectionSweep((16, 16), "16qam", 18, methods="lmmse")
run = lambda: unmix.simulate(sweep, trials=200_000, errors=10**9, threads=1)
print(min(timeit.repeat(run, number=1)) / 200_000)"""
    pythons = (sys.executable, os.environ["BASELINE"])
    turns = [
        [float(subprocess.check_output([each, "-c", program])) for each in pythons]
        for _ in range(3)
    ]
    ours, theirs = map(min, zip(*turns, strict=True))
    yield Row("Sweep of lmmse, 16x16", ours, "unmix 0.1.0", theirs, 1.5)


SECTIONS = [overhead, drawing]
