"""ICA beside scikit-learn, Picard-O, AuxIVA and IT++. A unit of work is a whole fit."""

import functools
import time
from collections.abc import Callable, Iterator

import numpy as np
import picard
import pyroomacoustics
import scipy.signal
import sklearn.decomposition

import unmix
from harness import REAL_DATA, Native, Row, race
from mixtures import draw_room, draw_sources, hear, load_audio, load_eeg, mix, room_sir_db


def synthetic(native: Native) -> Iterator[Row]:
    for channels, samples, goal in (
        (4, 5000, 5),
        (3, 262_144, 5),
        (11, 30_000, 4),
        (21, 50_000, 5),
        (32, 100_000, 4),
        (64, 200_000, 5),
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
        10,
        f"{ours.n_iter_} iterations against {steps}",
    )


def auxiva(x: np.ndarray, model: str) -> Callable[[np.ndarray], np.ndarray]:
    """Its own 20 iterations, in single precision, on SciPy's transform, which is the faster."""
    frames = {"nperseg": 4096, "noverlap": 3072}

    def spectra(signals: np.ndarray) -> np.ndarray:
        return scipy.signal.stft(signals.T, **frames)[2].transpose(1, 0, 2)

    unmixing = pyroomacoustics.bss.auxiva(
        spectra(x).transpose(2, 0, 1), model=model, proj_back=False, return_filters=True
    )[1]
    at_first = np.linalg.inv(unmixing)[:, 0, :, None] * unmixing
    return lambda y: scipy.signal.istft((at_first @ spectra(y)).transpose(1, 0, 2), **frames)[1].T


def rooms(native: Native) -> Iterator[Row]:
    """A fit and its sources. The peer's quality is that of the better of its two models."""
    scenes = {
        f"{count} microphones, bursts of noise": draw_room(count, count, 160_000)
        for count in (4, 8)
    }
    if REAL_DATA.is_dir():
        clips = load_audio(REAL_DATA)[:220_500]
        responses = np.load(REAL_DATA / "separation/rooms.npz")
        scenes |= {
            f"2 voices, {name}": hear(responses[name], clips / clips.std(axis=0))
            for name in responses
        }
    for name, heard in scenes.items():
        x = heard.sum(axis=0).astype(np.float32)
        ours = unmix.ConvolutiveICA(threads=1)
        mine, theirs = race(
            functools.partial(ours.fit_transform, x), lambda x=x: auxiva(x, "laplace")(x), seconds=1
        )
        best = np.nanmax([room_sir_db(auxiva(x, model), heard) for model in ("laplace", "gauss")])
        note = f"SIR {room_sir_db(ours.transform, heard):.1f} dB against {best:.1f}"
        yield Row(f"ConvolutiveICA, {name}", mine, "AuxIVA", theirs, 10, note)


def itpp(native: Native) -> Iterator[Row]:
    ours, theirs = native("separate", 8, 20_000)
    yield Row("FastICA, 8 x 20,000, float64, from C++", ours, "IT++", theirs)


SECTIONS = [synthetic, eeg, rooms, itpp]
