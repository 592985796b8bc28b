"""Error and throughput on random sparse signals."""

import time
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from .._operators import Operator
from .._priors import BernoulliGaussian
from .._recover import recover, state_evolution

_METHODS: Final = ("fista", "amp", "auto")


@dataclass
class Trial:
    nmse_db: float
    speed: float
    estimate: NDArray[Any]


@dataclass
class Study:
    truth: NDArray[Any]
    trials: dict[str, Trial]
    predicted_db: float


def standard_problem(signals: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """y, A and x: 250 measurements of 500 unknowns, a tenth of them non-zero, at 40 dB."""
    random = np.random.default_rng(0)
    a = random.standard_normal((250, 500), np.float32) / 250**0.5
    x = random.standard_normal((signals, 500), np.float32) * (random.random((signals, 500)) < 0.1)
    return x @ a.T + 2e-5**0.5 * random.standard_normal((signals, 250), np.float32), a, x


def nmse_db(estimate: NDArray[Any], truth: NDArray[Any]) -> float:
    return float(10 * np.log10(np.sum((estimate - truth) ** 2) / np.sum(truth**2)))


def run(threads: int | None) -> Study:
    y, a, x = standard_problem(4000)
    operator = Operator(a)
    trials = {}
    for method in _METHODS:
        start = time.perf_counter()
        estimate = recover(y, operator, method=method, threads=threads).x
        trials[method] = Trial(
            nmse_db(estimate, x), len(y) / (time.perf_counter() - start), estimate[0]
        )
    return Study(x[0], trials, state_evolution(0.5, BernoulliGaussian(0.1), 40)[-1])
