"""Mixes four waveforms and separates them again."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._separate import separate, signal_to_interference

NAMES = ("sine", "square", "sawtooth", "noise")


@dataclass
class Study:
    signals: dict[str, NDArray[Any]]
    sir_db: NDArray[Any]
    seconds: float


def waveforms(samples: int, random: np.random.Generator) -> NDArray[Any]:
    """``[samples, 4]``, each of unit variance."""
    t = np.arange(samples)
    sources = np.stack(
        [np.sin(t / 2.1), np.sign(np.sin(t / 3.7 + 1)), t / 17.3 % 1, random.normal(size=samples)],
        axis=1,
    )
    standardised: NDArray[Any] = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    return standardised


def run(threads: int | None) -> Study:
    random = np.random.default_rng(0)
    sources, mixing = waveforms(5000, random), random.normal(size=(4, 4))
    mixed = sources @ mixing.T
    start = time.perf_counter()
    unmixing = separate(mixed, threads=threads)["unmixing"]
    seconds = time.perf_counter() - start
    shown = {"Sources": sources[:150], "Mixed": mixed[:150], "Separated": mixed[:150] @ unmixing.T}
    return Study(shown, signal_to_interference(unmixing, mixing), seconds)
