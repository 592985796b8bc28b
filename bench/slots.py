"""A 100 MHz slot, 3,276 subcarriers by 12 symbols, beside the first release of unmix.

BASELINE names the Python of an environment that has that release. It runs this file with one case's
number, and prints its time and its bit errors.
"""

import functools
import inspect
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import unmix
from harness import ROOT, Native, Row, race
from links import complex_normal

SYMBOLS, SUBCARRIERS = 12, 3276


@dataclass
class Case:
    antennas: int
    streams: int
    goal: float
    method: str = "lmmse"
    demap: str = "maxlog"
    modulation: str = "256qam"
    snr_db: float = 30
    layout: str = "symbols first"

    def __str__(self) -> str:
        size = f"{self.antennas}x{self.streams} {self.modulation}"
        if self.demap == "app":
            return f"{self.method} {size}, {self.snr_db:g} dB"
        return f"{self.method} {size}, max-log, {self.layout}"


CASES = [
    *(
        Case(4, streams, goal, layout=layout)
        for streams, goal in ((1, 16), (2, 15), (4, 12))
        for layout in ("symbols first", "subcarriers first")
    ),
    Case(4, 2, 15, "zf"),
    Case(2, 1, 6, modulation="qpsk"),
    Case(4, 3, 6, modulation="16qam"),
    Case(8, 4, 6, modulation="64qam"),
    Case(16, 1, 6, modulation="16qam"),
    Case(16, 4, 6),
    *(Case(4, streams, 4, layout="H for each vector") for streams in (1, 2, 4)),
    Case(4, 1, 10, "auto", "app", snr_db=24),
    Case(4, 2, 8, "auto", "app", snr_db=28),
    Case(2, 2, 5, "auto", "app", snr_db=30),
    Case(4, 4, 3, "auto", "app", snr_db=34),
    Case(4, 4, 3, "auto", "app", snr_db=28),
    Case(4, 4, 3, "ep", "app", snr_db=34),
    Case(4, 4, 3, "lmmse", "app", snr_db=34),
]


def measure(case: Case) -> tuple[float, float]:
    """The seconds of a slot, and its bit error rate. Max-log LLRs are int8 where unmix has them."""
    random = np.random.default_rng(0)
    qam = unmix.constellation(case.modulation)
    channels = SYMBOLS if case.layout == "H for each vector" else 1
    h = complex_normal(random, channels, SUBCARRIERS, case.antennas, case.streams)
    sent = random.integers(len(qam.points), size=(SYMBOLS, SUBCARRIERS, case.streams))
    noise = case.streams / 10 ** (case.snr_db / 10)
    y = (h @ qam.points[sent][..., None])[..., 0]
    y += noise**0.5 * complex_normal(random, *y.shape)
    if case.layout == "subcarriers first":
        y, h, sent = (each.swapaxes(0, 1) for each in (y, h, sent))
    y, h = (np.ascontiguousarray(each, "c8") for each in (y, h))
    options = {"method": case.method, "demap": case.demap, "outputs": "llr", "threads": 1}
    run = functools.partial(unmix.detect, y, h, noise, case.modulation, **options)
    errors = np.mean((run().llr > 0) != qam.bits[sent])
    if case.demap == "maxlog" and "llr_step" in inspect.signature(unmix.detect).parameters:
        run = functools.partial(run, llr_step=0.25)
    return race(run, seconds=0.4)[0], errors


def baseline(index: int) -> tuple[float, float]:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/python")}
    command = [os.environ["BASELINE"], __file__, str(index)]
    seconds, errors = subprocess.check_output(command, env=environment, text=True).split()
    return float(seconds), float(errors)


def python(native: Native) -> Iterator[Row]:
    for index, case in enumerate(CASES if "BASELINE" in os.environ else []):
        turns = [(measure(case), baseline(index)) for _ in range(2)]
        ours, theirs = (min(side) for side in zip(*turns, strict=True))
        note = f"BER {ours[1]:.5f} against {theirs[1]:.5f}"
        yield Row(f"Slot, {case}", ours[0], "unmix 0.1.0", theirs[0], case.goal, note)


def c_interface(native: Native) -> Iterator[Row]:
    printed = subprocess.check_output([native.build / "bench/native/unmix_slot_bench"], text=True)
    print(printed, file=sys.stderr)
    if "BASELINE" in os.environ:
        best = next(line for line in printed.splitlines() if "ZF 4x2, bfloat16" in line)
        theirs, _ = baseline(CASES.index(Case(4, 2, 15, "zf")))
        ours = float(best.split("|")[2]) / 1e6
        yield Row(
            "Slot, zf 4x2 256qam, max-log, bfloat16 planes from C", ours, "unmix 0.1.0", theirs, 25
        )


SECTIONS = [python, c_interface]

if __name__ == "__main__":
    print(*measure(CASES[int(sys.argv[1])]))
