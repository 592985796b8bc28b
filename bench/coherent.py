"""Recovery on coherent columns beside M-SBL in NumPy, and an operator's product beside NumPy's."""

import functools
from collections.abc import Iterator

import numpy as np

import hard_problems as hard
import unmix
from harness import Native, Row, race
from links import complex_normal
from problems import nmse_db

DRAWS = 12


def beside_sbl(case: str, a: np.ndarray, clean: np.ndarray, noise: float, goal: float) -> Row:
    """``clean`` is Ax, ``[draws, snapshots, M]``. A call has one draw, and all its set-up."""
    random = np.random.default_rng(1)
    white = (
        complex_normal(random, *clean.shape)
        if np.iscomplexobj(a)
        else random.normal(size=clean.shape)
    )
    measured = clean + noise**0.5 * white

    def ours() -> np.ndarray:
        return np.array([unmix.recover(y, a, joint=True, threads=1).x for y in measured])

    def peer() -> np.ndarray:
        return np.array([hard.sparse_bayes(a, y, noise) for y in measured])

    times = race(ours, peer)
    note = "NMSE of Ax {:.1f} dB against {:.1f}".format(
        *(nmse_db(solve() @ a.T, clean) for solve in (ours, peer))
    )
    return Row(case, times[0] / DRAWS, "SBL in NumPy, told the noise", times[1] / DRAWS, goal, note)


def grids(native: Native) -> Iterator[Row]:
    random = np.random.default_rng(0)

    def waves(sensors: int, snapshots: int, paths: int, span: float) -> np.ndarray:
        frequencies = span * (np.arange(paths) + 0.7 * random.random((DRAWS, paths))) / paths
        steered = np.array([hard.steering(each, range(sensors)) for each in frequencies])
        return complex_normal(random, DRAWS, snapshots, paths) @ steered

    for sensors, angles, snapshots in ((16, 128, 1), (16, 128, 20), (48, 400, 1), (48, 400, 20)):
        a = hard.steering(range(sensors), np.arange(angles) / angles)
        taken = f"{snapshots} snapshots" if snapshots > 1 else "1 snapshot"
        case = f"recover, {sensors} sensors, {angles} angles, {taken}"
        yield beside_sbl(case, a, waves(sensors, snapshots, 3, 1), 0.1, 5)
    a = hard.steering(range(312), np.arange(94) / 1024)
    yield beside_sbl("recover, a delay dictionary, 312x94", a, waves(312, 1, 6, 0.085), 0.01, 2)
    ricker = hard.a_ricker_wavelet(random, DRAWS)
    clean = (ricker.x @ ricker.a.T)[:, None]
    yield beside_sbl("recover, a Ricker wavelet, 150x150", ricker.a, clean, ricker.noise, 2)


def product(native: Native) -> Iterator[Row]:
    random = np.random.default_rng(0)
    a, x = random.normal(size=(500, 1000)), random.normal(size=1000)
    times = race(functools.partial(unmix.Operator(a).forward, x), functools.partial(np.dot, a, x))
    yield Row("Operator.forward, 500x1000, float64", times[0], "NumPy", times[1], 1)


SECTIONS = [grids, product]
