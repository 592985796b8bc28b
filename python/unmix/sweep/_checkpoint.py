"""How far a sweep has come, and the JSON file that keeps it."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._sweeps import Sweep

_VERSION = 1


@dataclass
class PointState:
    """The first ``chunks`` chunks of a point, summed in order."""

    chunks: int = 0
    trials: int = 0
    sums: list[list[float]] = field(default_factory=list)
    predicted: dict[str, float] = field(default_factory=dict)

    def is_sound(self, methods: int, sums_a_method: int) -> bool:
        """Whether a sweep could have left it so."""
        try:
            sums = [each for row in self.sums for each in row]
            return (
                type(self.chunks) is type(self.trials) is int
                and 0 <= self.chunks <= self.trials
                and [*map(len, self.sums)] == [sums_a_method] * (methods if self.trials else 0)
                and all(0 <= each < 1e150 for each in sums)
                and all(map(math.isfinite, self.predicted.values()))
            )
        except (TypeError, AttributeError):
            return False


def save(path: Path, settings: dict[str, Any], states: list[PointState]) -> None:
    from ..io import writing

    saved = {"unmix_sweep_version": _VERSION, "settings": settings, "points": [*map(vars, states)]}
    with writing(path) as stream:
        stream.write(json.dumps(saved).encode())


def load(path: Path, settings: dict[str, Any], sweep: Sweep) -> list[PointState]:
    try:
        saved = json.loads(path.read_text())
        version, earlier = saved["unmix_sweep_version"], dict(saved["settings"])
        states = [PointState(**each) for each in saved["points"]] if version == _VERSION else []
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"{path} is not a sweep's checkpoint; remove it, or name another"
        ) from None
    if version != _VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this unmix reads up to {_VERSION}; "
            "upgrade unmix"
        )
    for name in settings | earlier:
        if earlier.get(name) != (value := settings.get(name)):
            raise ValueError(
                f"the checkpoint {path} has {name} = {earlier.get(name)}, not {value}; remove "
                "it, or name another"
            )
    if len(states) != len(sweep.points) or not all(
        state.is_sound(len(sweep.methods), sweep.sums_a_method) for state in states
    ):
        raise ValueError(f"the checkpoint {path} is damaged; remove it")
    return states
