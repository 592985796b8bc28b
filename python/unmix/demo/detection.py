"""Block error rates of a coded link over the embedded channels."""

import time
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from .._constellation import constellation
from .._ldpc import LDPC
from ..sweep import DetectionSweep, simulate

K, N = 1152, 1536
TARGET_BLER = 0.1
_BLOCKS = 1000
_ERRORS = 60
#: A method, and the rounds of detection and decoding.
_RECEIVERS = {
    "LMMSE": ("lmmse", 1),
    "EP": ("ep", 1),
    "auto": ("auto", 1),
    "auto, 3 rounds": ("auto", 3),
}
_LINKS = {
    "CDL-B, 4x4, 16-QAM": ("cdlb_4x4", "16qam", np.arange(15, 23.1, 0.5)),
    "Urban micro, 16x4, 16-QAM": ("umi_16x4", "16qam", np.arange(4.5, 9.1, 0.5)),
    "Urban micro, 32x8, 64-QAM": ("umi_32x8", "64qam", np.arange(13, 17.1, 0.5)),
}


@dataclass
class Curve:
    snr_db: list[float]
    bler: list[float]
    blocks_a_second: float

    def snr_at_target(self) -> float:
        """Where the curve crosses `TARGET_BLER`, between its points on a logarithmic scale."""
        falling = np.minimum.accumulate(np.maximum(self.bler, 0.5 / _BLOCKS))
        return float(np.interp(-np.log(TARGET_BLER), -np.log(falling), self.snr_db))


def run(threads: int | None) -> dict[str, dict[str, Curve]]:
    """Each link's curve for each receiver."""
    with (files(__package__) / "channels.npz").open("rb") as stream, np.load(stream) as saved:
        channels = dict(saved)
    curves: dict[str, dict[str, Curve]] = {title: {} for title in _LINKS}
    for title, (name, modulation, snr_db) in _LINKS.items():
        code = LDPC(K, N, constellation(modulation).bits_per_symbol)
        for receiver, (method, rounds) in _RECEIVERS.items():
            sweep = DetectionSweep(
                channels[name], modulation, snr_db, methods=method, code=code, rounds=rounds
            )
            start = time.perf_counter()
            result = simulate(sweep, errors=_ERRORS, trials=_BLOCKS, threads=threads)
            speed = result.column("trials").sum() / (time.perf_counter() - start)
            curves[title][receiver] = Curve(snr_db.tolist(), result.column("bler").tolist(), speed)
    return curves
