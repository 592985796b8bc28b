"""How far a sweep has come, and the JSON file that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_VERSION = 1


@dataclass
class PointState:
    """The first ``chunks`` chunks of a point, summed in order."""

    chunks: int = 0
    trials: int = 0
    sums: list[list[float]] = field(default_factory=list)
    predicted: dict[str, float] = field(default_factory=dict)


def save(path: Path, settings: dict[str, Any], states: list[PointState]) -> None:
    from ..io import replacing

    with replacing(path) as draft:
        draft.write_text(
            json.dumps(
                {
                    "unmix_sweep_version": _VERSION,
                    "settings": settings,
                    "points": [*map(asdict, states)],
                }
            )
        )


def load(path: Path, settings: dict[str, Any], points: int) -> list[PointState]:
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
    for name, value in settings.items():
        if earlier.get(name) != value:
            raise ValueError(
                f"the checkpoint {path} has {name} = {earlier.get(name)}, not {value}; remove "
                "it, or name another"
            )
    if len(states) != points:
        raise ValueError(f"the checkpoint {path} is damaged; remove it")
    return states
