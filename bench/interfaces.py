"""Every job at its defaults, from C++ and from the command line, on tiny and large inputs."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from harness import Native, Row, race, run_python, selected
from workloads import METHODS, Form, trained

WORKLOADS = {case: workload for case, workload, _ in METHODS}
# A workload, its job in C++, its command, and what the peer's script must import.
JOBS = [
    ("detect auto 7x5", "detect", "detect in.npz -m 16qam", "sionna.phy.mimo"),
    ("detect_block 11x3", "detect-block", "detect-block in.npz -m 16qam", "sionna.phy.mimo"),
    ("recover auto 143x311", "recover", "recover in.npz", "sklearn.linear_model"),
    ("Unfolded tista", "predict", "recover in.npz --model model.safetensors", "torch"),
    ("FastICA auto 13 channels", "separate", "separate in.npz --no-plot", "sklearn.decomposition"),
    ("Mixture full 5-D", "cluster", "cluster in.npz --components 7 --no-plot", "sklearn.mixture"),
    (
        "ARDRegression 83 columns",
        "regress",
        "regress in.npz -y 0 --no-plot",
        "sklearn.linear_model",
    ),
]
FORMS = [Form("tiny", size=0), Form("large", size=10)]


def write_inputs(job: str, arrays: dict[str, NDArray[Any]], folder: Path) -> None:
    tensors = {}
    for name, array in arrays.items():
        is_complex = np.iscomplexobj(array)
        values = np.stack([array.real, array.imag], axis=-1) if is_complex else array
        tensors[name + "*" * is_complex] = values.astype(np.float32, order="C")
    safetensors.numpy.save_file(tensors, folder / "inputs.safetensors")
    table = job == "regress" and {"x": np.c_[arrays["y"], arrays["x"]]}
    np.savez(folder / "in.npz", **(table or arrays))
    if job == "predict":
        trained("tista").save(folder / "model.safetensors")


def process(folder: Path, command: str) -> Callable[[], object]:
    words = [sys.executable, "-m", "unmix", *command.split()]
    return functools.partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)


@functools.cache
def import_time(module: str) -> float:
    return race(functools.partial(run_python, f"import {module}"), rounds=2)[0]


def jobs(native: Native) -> Iterator[Row]:
    for case, job, command, module in selected(JOBS):
        for form in FORMS:
            work = WORKLOADS[case](form)
            with tempfile.TemporaryDirectory() as name:
                write_inputs(job, work.arrays, folder := Path(name))
                (ours,) = native("job", job, folder)
                output = "out.csv" if job in ("cluster", "regress") else "out.npy"
                run = process(folder, f"{command} -o {output} --force --threads 1")
                whole, peer = race(run, work.peer, seconds=0.1, rounds=2)
            peer *= work.units / work.peer_units
            yield Row(f"{case}, {form.name}, from C++", ours, work.peer_name, peer)
            script = import_time(module) + peer
            yield Row(f"{case}, {form.name}, command", whole, f"{work.peer_name}, imported", script)


def text_table(native: Native) -> Iterator[Row]:
    x = np.random.default_rng(0).normal(size=(500_000, 8))
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "t.csv"
        np.savetxt(path, x, "%.6f", ",", header=",".join("abcdefgh"), comments="")
        script = f"""
import pandas, sklearn.linear_model
table = pandas.read_csv({str(path)!r})
sklearn.linear_model.ARDRegression().fit(table.drop(columns="a"), table["a"])"""
        ours, theirs = race(
            process(path.parent, "regress t.csv -y a --threads 1"),
            functools.partial(run_python, script),
        )
    yield Row(
        "ARDRegression of a 500,000 x 8 CSV, command", ours, "pandas and scikit-learn", theirs
    )


def start_up(native: Native) -> Iterator[Row]:
    (ours,) = race(process(Path(), "--help"), seconds=1)
    yield Row("unmix --help", ours, "The allowance", 0.3, 1)


SECTIONS = [jobs, text_table, start_up]
