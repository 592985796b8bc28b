"""Sweeps beside the bare solvers that they run, so the goal is a share of those."""

import functools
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


SECTIONS = [overhead]
