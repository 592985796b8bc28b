"""Trains each kind of network, and scores it on fresh signals."""

import time
from dataclasses import dataclass
from typing import Any, Final

from numpy.typing import NDArray

from .._priors import BernoulliGaussian
from .._unfolded import Unfolded
from .recovery import nmse_db, standard_problem

LAYERS = 8
_NETWORKS: Final[tuple[tuple[Any, bool], ...]] = (
    ("lista", False),
    ("lamp", False),
    ("tista", False),
    ("tista", True),
    ("vamp", False),
)


@dataclass
class Trial:
    nmse_db: float
    seconds: float
    speed: float
    losses: NDArray[Any]


def run(threads: int | None) -> dict[str, Trial]:
    y, a, x = standard_problem(2000)
    trials = {}
    for kind, two_step in _NETWORKS:
        start = time.perf_counter()
        network = Unfolded(a, kind=kind, layers=LAYERS, two_step=two_step)
        network.fit(prior=BernoulliGaussian(0.1), snr_db=40, train_matrices=False, threads=threads)
        trained = time.perf_counter()
        estimate = network.predict(y, threads=threads)
        speed = len(y) / (time.perf_counter() - trained)
        name = "two-step " * two_step + kind.upper()
        trials[name] = Trial(
            nmse_db(estimate, x), trained - start, speed, network.history["loss_db"]
        )
    return trials
