"""What can be swept: each kind lists its points, runs a chunk, and turns sums into figures."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._arguments import Progress, as_array, as_choice, as_count, as_real_array, to_numpy
from .._constellation import Constellation, constellation
from .._detect import native_options
from .._ldpc import LDPC
from .._priors import BernoulliGaussian
from .._recover import state_evolution
from . import _intervals

Point = dict[str, float]
Key = tuple[int, int, int]


def _axis(name: str, values: ArrayLike) -> list[float]:
    axis: list[float] = as_real_array(name, values).astype(float).ravel().tolist()
    if not axis or not all(map(math.isfinite, axis)):
        raise ValueError(f"{name} must hold one or more finite numbers")
    return axis


def _names(methods: str | Sequence[str]) -> list[str]:
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    if not names:
        raise ValueError("methods is empty")
    return names


def _digest(values: NDArray[Any] | None) -> str | None:
    return None if values is None else hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def _levels(snr_db: ArrayLike | None, ebno_db: ArrayLike | None, bits: float) -> list[Point]:
    """The points of a link whose vectors carry this many bits of the message."""
    if ebno_db is None and snr_db is not None:
        return [{"snr_db": each} for each in _axis("snr_db", snr_db)]
    if ebno_db is None or snr_db is not None:
        raise ValueError("give one of snr_db and ebno_db")
    gain = 10 * math.log10(bits)
    # Rounded, so that a checkpoint does not depend on the last bit of a machine's logarithm.
    return [
        {"ebno_db": each, "snr_db": round(each + gain, 9)} for each in _axis("ebno_db", ebno_db)
    ]


class DetectionSweep:
    """Error rates and information against SNR, which is the power of Hx over that of the noise.

    Args:
        channel: ``(antennas, streams)`` for Rayleigh fading, or a set of them, ``[..., M, K]``.
        modulation: A name or a `Constellation`.
        snr_db: The points.
        methods: Of `detect`. All see the same draws.
        correlation: Between neighbouring antennas, and between streams: one value or a pair.
        ebno_db: The points as Eb/N0, in place of ``snr_db``.
        code: Makes a trial a codeword, which spans the streams, and adds the block error rate.
        rounds: The most detections of a block, each with the decoder's feedback from the last.
        iterations: The decoder's, in each round.
        coherence: The vectors for which a channel holds. Each codeword starts on a new one. Rates
            without a code do not depend on it.
    """

    def __init__(
        self,
        channel: tuple[int, int] | ArrayLike,
        modulation: str | Constellation,
        snr_db: ArrayLike | None = None,
        *,
        methods: str | Sequence[str] = ("lmmse", "ep", "auto"),
        correlation: float | tuple[float, float] = 0,
        ebno_db: ArrayLike | None = None,
        code: LDPC | None = None,
        rounds: int = 1,
        iterations: int = 20,
        coherence: int = 1,
    ) -> None:
        given = to_numpy(channel)
        self.channels = (
            None if given.ndim < 2 else as_array("channel", given).reshape(-1, *given.shape[-2:])
        )
        size = given.shape[-2:] if given.ndim >= 2 else given.ravel().tolist()
        if len(size) != 2:
            raise ValueError(
                f"channel is {channel!r}; it must be (antennas, streams), or an array [..., M, K]"
            )
        self.antennas, self.streams = as_count("antennas", size[0]), as_count("streams", size[1])
        self._level = _core.channel_level(self.channels)
        self.modulation = (
            modulation if isinstance(modulation, Constellation) else constellation(modulation)
        )
        self.correlation = np.broadcast_to(_axis("correlation", correlation), 2).tolist()
        self.methods = _names(methods)
        self.code = code
        self._receiver = {
            "coherence": as_count("coherence", coherence),
            "rounds": as_count("rounds", rounds),
            "iterations": as_count("iterations", iterations),
        }
        if not isinstance(code, LDPC | None):
            raise TypeError(f"code is {code!r}; it must be an unmix.LDPC")
        if code is None and (rounds, iterations) != (1, 20):
            raise ValueError("rounds and iterations are those of decoding, and need a code")
        bits_a_vector = self.streams * self.modulation.bits_per_symbol
        rate = 1 if code is None else code.k / code.length
        self.points = _levels(snr_db, ebno_db, bits_a_vector * rate)

        self._vectors_a_trial = 1 if code is None else math.ceil(code.length / bits_a_vector)
        self.default_trials = 1_000_000 if code is None else 20_000
        # Each tally is a sum and a sum of squares. The code's two follow the detector's five.
        self.sums_a_method, self.wrong_column = (10, 6) if code is None else (14, 12)
        most_vectors = int(np.clip(2**22 // (self.antennas * self.streams), 256, 2**17))
        self.longest_chunk = math.ceil(most_vectors / self._vectors_a_trial)
        self.first_chunk = 256 if code is None else math.ceil(2048 / self._vectors_a_trial)

    def settings(self) -> dict[str, Any]:
        return {
            "sweep": "detection",
            "size": [self.antennas, self.streams],
            "channels": _digest(self.channels),
            "modulation": _digest(self.modulation.points),
            "correlation": self.correlation,
            "methods": self.methods,
            **({} if self.code is None else {"code": self.code.settings(), **self._receiver}),
            **{name: [point[name] for point in self.points] for name in self.points[0]},
        }

    def run_chunk(self, key: Key, trials: int, progress: Progress) -> NDArray[np.float64]:
        """``[methods, sums]``."""
        link = (self.antennas, self.streams, self.modulation._native, self.points[key[1]]["snr_db"])
        options = [native_options(method) for method in self.methods]
        coherence, rounds, iterations = self._receiver.values()
        return _core.simulate_link(
            *link,
            tuple(self.correlation),
            self.channels,
            self._level,
            None if self.code is None else (self.code._native, coherence, rounds, iterations),
            options,
            key,
            trials,
            progress,
        ).reshape(len(options), -1)

    def predict(self, point: Point) -> Point:
        return {}

    def figures(self, sums: Sequence[float], trials: int) -> Point:
        symbols = self._vectors_a_trial * self.streams
        bits = symbols * self.modulation.bits_per_symbol
        variance = _intervals.variance_of_mean(sums[4], sums[5], trials) / bits**2
        decoded: Point = {}
        if self.code is not None:
            decoded = _intervals.rate("bler", sums[12], sums[13], trials, 1)
            decoded |= _intervals.rate("ber", sums[10], sums[11], trials, self.code.k)
        return {
            **decoded,
            **_intervals.rate("raw_ber" if decoded else "ber", sums[0], sums[1], trials, bits),
            **_intervals.rate("ser", sums[2], sums[3], trials, symbols),
            **_intervals.mean("information", 1 - sums[4] / (trials * bits), variance),
            "flagged": sums[8] / trials,
        }


class RecoverySweep:
    """NMSE and success over a grid of problems: Gaussian matrices and Bernoulli-Gaussian signals.

    Args:
        unknowns: N.
        rate: M / N, one value or several.
        density: The share of non-zeros, likewise.
        snr_db: Likewise.
        methods: Of `recover`. All see the same draws, and are told nothing.
        is_complex: Whether A and x are.
        success_db: The NMSE below which a signal counts as recovered.
    """

    default_trials = 1000
    sums_a_method = 8
    wrong_column = 4

    def __init__(
        self,
        unknowns: int = 500,
        *,
        rate: ArrayLike = 0.5,
        density: ArrayLike = 0.1,
        snr_db: ArrayLike = 40,
        methods: str | Sequence[str] = ("auto",),
        is_complex: bool = False,
        success_db: float = -20,
    ) -> None:
        self.unknowns = as_count("unknowns", unknowns)
        self.axes = {
            "rate": _axis("rate", rate),
            "density": _axis("density", density),
            "snr_db": _axis("snr_db", snr_db),
        }
        self.points = [
            dict(zip(self.axes, values, strict=True))
            for values in itertools.product(*self.axes.values())
        ]
        self.methods, self.is_complex, self.success_db = (
            _names(methods),
            bool(is_complex),
            float(success_db),
        )
        self.first_chunk = 32
        self.longest_chunk = int(np.clip(2**30 // self.unknowns**2, 32, 8192))

    def settings(self) -> dict[str, Any]:
        names = ("unknowns", "methods", "is_complex", "success_db")
        return {"sweep": "recovery", **self.axes, **{name: getattr(self, name) for name in names}}

    def run_chunk(self, key: Key, trials: int, progress: Progress) -> NDArray[np.float64]:
        """``[methods, sums]``."""
        point = self.points[key[1]]
        methods = [as_choice("method", method, _core.RecoverMethod) for method in self.methods]
        problem = (
            max(round(point["rate"] * self.unknowns), 0),
            self.unknowns,
            point["density"],
            point["snr_db"],
        )
        return _core.simulate_sensing(
            *problem, self.is_complex, self.success_db, methods, key, trials, progress
        ).reshape(len(methods), -1)

    def predict(self, point: Point) -> Point:
        prior, snr_db = BernoulliGaussian(point["density"]), min(point["snr_db"], 200)
        errors = state_evolution(
            point["rate"], prior, snr_db, iterations=200, is_complex=self.is_complex
        )
        return {"predicted_db": float(errors[-1])}

    def figures(self, sums: Sequence[float], trials: int) -> Point:
        error, energy = max(sums[0], 1e-300), max(sums[2], 1e-300)
        # Error and energy rise together, so leaving their covariance out errs on the wide side.
        relative = sum(
            _intervals.variance_of_mean(total, squares, trials) / (total / trials) ** 2
            for total, squares in ((error, sums[1]), (energy, sums[3]))
            if squares
        )
        return {
            **_intervals.mean(
                "nmse_db", 10 * math.log10(error / energy), relative * (10 / math.log(10)) ** 2
            ),
            **_intervals.rate("success", trials - sums[4], trials - sums[4], trials, 1),
            "flagged": sums[6] / trials,
        }


Sweep = DetectionSweep | RecoverySweep
