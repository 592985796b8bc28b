"""Two voices in a room with an echo, heard by two microphones, and separated again."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._separate import apply_filters, separate, separate_convolutive

RATE = 8000
SECONDS = 10


@dataclass
class Study:
    signals: dict[str, NDArray[Any]]
    sir_db: dict[str, float]
    """By method, for the source that fares worse."""
    seconds: float


def voice(pitch: float, random: np.random.Generator) -> NDArray[Any]:
    """Syllables of a buzz whose pitch wanders, with some breath."""
    times = np.arange(RATE * SECONDS) / RATE
    syllables = np.linspace(0, SECONDS, 6 * SECONDS)
    loudness = np.interp(times, syllables, random.normal(size=len(syllables))).clip(0) ** 2
    pitches = np.interp(times, syllables, pitch * random.uniform(0.8, 1.25, len(syllables)))
    buzz = np.cumsum(pitches / RATE) % 1 - 0.5 + random.normal(0, 0.05, len(times))
    sound: NDArray[Any] = loudness * buzz / np.std(loudness * buzz)
    return sound


def responses(delays: tuple[int, int], random: np.random.Generator) -> NDArray[Any]:
    """``[microphones, 1, taps]``: the direct sound, then an echo that fades by 60 dB in 0.2 s."""
    after = np.arange(-2048, 2048)
    echo = (
        0.04 * random.normal(size=(2, 1, len(after))) * (after > 20) * 1e-3 ** (after / RATE / 0.2)
    )
    filters: NDArray[Any] = echo + (after == np.array(delays)[:, None, None])
    return filters


def run(threads: int | None) -> Study:
    random = np.random.default_rng(0)
    heard = [
        apply_filters(responses(delays, random), voice(pitch, random)[:, None], threads)
        for pitch, delays in ((120, (0, 3)), (210, (2, 0)))
    ]
    mixed = heard[0] + heard[1]
    unmixing = separate(mixed, threads=threads)["unmixing"]
    start = time.perf_counter()
    filters = separate_convolutive(mixed, threads=threads)[0][0]
    seconds = time.perf_counter() - start

    def worst_sir_db(unmix: Callable[[NDArray[Any]], NDArray[Any]]) -> float:
        first, second = (np.sum(unmix(each) ** 2, axis=0) for each in heard)
        ratios = 10 * np.log10(first / second)
        return float(min(ratios.max(), -ratios.min()))

    shown = slice(0, 4 * RATE, 8)
    signals = {
        "Voices": np.c_[heard[0][shown, 0], heard[1][shown, 0]],
        "In the room": mixed[shown],
        "Separated": apply_filters(filters, mixed, threads)[shown],
    }
    sir_db = {
        "FastICA": worst_sir_db(lambda x: x @ unmixing.T),
        "ConvolutiveICA": worst_sir_db(lambda x: apply_filters(filters, x, threads)),
    }
    return Study(signals, sir_db, seconds)
