"""FastICA beside scikit-learn, Picard-O and IT++. A unit of work is a whole fit."""

import functools
import time
from collections.abc import Iterator

import numpy as np
import picard
import sklearn.decomposition

import unmix
from harness import REAL_DATA, Native, Row, race
from mixtures import draw_sources, load_eeg, mix


def synthetic(native: Native) -> Iterator[Row]:
    for channels, samples, goal in (
        (4, 5000, 5),
        (3, 262_144, 5),
        (11, 30_000, 4),
        (32, 100_000, 4),
        (64, 200_000, 4),
    ):
        x, mixing = mix(draw_sources(samples, channels))
        x = x.astype(np.float32)
        ours = unmix.FastICA(threads=1)
        peer = sklearn.decomposition.FastICA(
            whiten="arbitrary-variance", whiten_solver="eigh", random_state=0
        )
        mine, *theirs = race(
            *(
                functools.partial(ica.fit, form)
                for ica, form in ((ours, x), (peer, x), (peer, np.asfortranarray(x)))
            )
        )
        indices = (unmix.performance_index(ica.components_, mixing) for ica in (ours, peer))
        yield Row(
            f"FastICA, {channels} x {samples:,}",
            mine,
            "scikit-learn",
            min(theirs),
            goal,
            "PI {:.2e} against {:.2e}".format(*indices),
        )


def eeg(native: Native) -> Iterator[Row]:
    if not REAL_DATA.is_dir():
        return
    x = load_eeg(REAL_DATA, highpass=True)
    ours = unmix.FastICA(tol=1e-7, threads=1)
    (mine,) = race(functools.partial(ours.fit, x))
    start = time.perf_counter()
    steps = picard.picard(x.T, tol=1e-7, max_iter=2000, random_state=0, return_n_iter=True)[-1]
    yield Row(
        "FastICA of EEG, 64 x 20,000, to gradient 1e-7",
        mine,
        "Picard-O",
        time.perf_counter() - start,
        15,
        f"{ours.n_iter_} iterations against {steps}",
    )


def itpp(native: Native) -> Iterator[Row]:
    ours, theirs = native("separate", 8, 20_000)
    yield Row("FastICA, 8 x 20,000, float64, from C++", ours, "IT++", theirs)


SECTIONS = [synthetic, eeg, itpp]
