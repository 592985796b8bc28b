"""Times unmix beside its peers, on one core unless a row says otherwise."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from harness import HEADER, ROOT, Native, format_row

JOBS = [
    "detection",
    "slots",
    "coding",
    "coded_links",
    "recovery",
    "coherent",
    "unfolding",
    "separation",
    "variational",
    "sweeps",
    "tables",
    "forms",
    "interfaces",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"JOB or JOB.SECTION; by default all of {JOBS}")
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    arguments = parser.parse_args()
    # Peers read these when they are imported.
    for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{name}_NUM_THREADS"] = "1"
    # An installed package has its bytecode, as the peers do.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.path.append(str(ROOT / "tests/python"))

    native = Native(arguments.build)
    (peak,) = native("peak")
    isa = importlib.import_module("unmix").instruction_set()
    rows = []
    for name in arguments.jobs or JOBS:
        job, _, only = name.partition(".")
        for section in importlib.import_module(job).SECTIONS:
            for row in section(native) if only in ("", section.__name__) else ():
                print(format_row(row, peak), file=sys.stderr)
                rows.append(row)
    print(f"One core's measured FMA peak ({isa}, float32): {peak / 1e9:.0f} GFLOP/s")
    for title, is_yardstick in (("Beside peers", False), ("Threads, growth and overheads", True)):
        chosen = [row for row in rows if row.is_yardstick == is_yardstick]
        print(f"\n### {title}\n\n{HEADER}")
        for row in sorted(chosen, key=lambda row: row.ratio):
            print(format_row(row, peak))


if __name__ == "__main__":
    main()
