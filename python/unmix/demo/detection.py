"""Error rate and throughput on the embedded channels."""

import time
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from .._constellation import constellation
from .._detect import detect

_VECTORS = 32_768
_METHODS: Final = ("lmmse", "amp", "ep")


@dataclass
class Curve:
    ser: list[float] = field(default_factory=list)
    failed: list[float] = field(default_factory=list)
    speed: float = 0


@dataclass
class Study:
    title: str
    channels: str
    modulation: str
    snr_db: range
    headline_snr_db: int
    curves: dict[str, Curve] = field(default_factory=dict)


def run(threads: int | None) -> list[Study]:
    studies = [
        Study("Urban micro, 16x4, 16-QAM", "umi_16x4", "16qam", range(2, 19, 2), 12),
        Study("Urban micro, 32x8, 64-QAM", "umi_32x8", "64qam", range(12, 29, 2), 22),
        Study("CDL-B, 4x4, 16-QAM", "cdlb_4x4", "16qam", range(12, 37, 3), 27),
    ]
    with (files(__package__) / "channels.npz").open("rb") as stream, np.load(stream) as channels:
        for study in studies:
            _measure(study, channels[study.channels], threads)
    return studies


def _measure(study: Study, channels: NDArray[Any], threads: int | None) -> None:
    random = np.random.default_rng(0)
    points = constellation(study.modulation).points.astype(np.complex64)
    h = np.resize(channels, (_VECTORS, *channels.shape[1:]))
    sent = random.integers(len(points), size=(_VECTORS, h.shape[2]))
    signal = np.einsum("bmk,bk->bm", h, points[sent])
    unit_noise = random.standard_normal((_VECTORS, 2 * h.shape[1]), np.float32).view(np.complex64)
    for snr_db in study.snr_db:
        noise = h.shape[2] / 10 ** (snr_db / 10)
        y = signal + (noise / 2) ** 0.5 * unit_noise
        for method in _METHODS:
            start = time.perf_counter()
            result = detect(
                y,
                h,
                noise,
                study.modulation,
                method=method,
                outputs=("llr", "symbols"),
                threads=threads,
            )
            curve = study.curves.setdefault(method.upper(), Curve())
            curve.speed = max(curve.speed, _VECTORS / (time.perf_counter() - start))
            curve.ser.append(float(np.mean(result.symbols != sent)))
            curve.failed.append(float(np.mean(result.status != 0)))
