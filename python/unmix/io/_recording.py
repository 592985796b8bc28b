"""Channels against time, or against pixels."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import Table


@dataclasses.dataclass
class Recording(Table):
    """``values`` is ``[samples, channels]``."""

    paths: list[Path] = dataclasses.field(default_factory=list)
    rate: float | None = None
    image_shape: tuple[int, ...] | None = None
    image_depth: np.dtype[Any] | None = None
    suffix: str = ".npy"
    """Of the format that results take by default."""
    clocks: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    """The columns that count time, which a table of results repeats."""
    restarts: Sequence[int] | NDArray[np.intp] = ()
    """The first sample after each pause."""
    transposed: bool = False
    """Whether its file has a channel a row."""
    types: list[str] = dataclasses.field(default_factory=list)
    """Each channel's, in MNE's words, where the file gives them."""
    unused: dict[int, str] = dataclasses.field(default_factory=dict)
    """The channels that are no signals to separate, and why not."""
    units: list[str] = dataclasses.field(default_factory=list)
    """Each channel's SI unit, where MNE gives it."""
    annotations: list[tuple[float, float | None, str]] = dataclasses.field(default_factory=list)
    """Onsets and durations, in seconds from the first sample, and texts."""
    raw: Any = None
    """MNE's Raw, if MNE read the file."""

    def is_bad(self) -> NDArray[np.bool_]:
        """Whether each sample is annotated as bad."""
        bad = np.zeros(len(self.values), bool)
        for onset, duration, text in self.annotations:
            if re.search(r"(^|/)bad", text, re.IGNORECASE):  # BrainVision puts a type first
                times = onset, onset + (duration or 0)
                first, end = (max(round(time * (self.rate or 0)), 0) for time in times)
                bad[first:end] = True
        return bad


def type_by_name(name: str) -> str | None:
    """What a channel's name says that it holds, in MNE's words."""
    patterns = {"eog": r"EOG|^[LR]OC\b", "ecg": r"E[CK]G", "stim": r"^Status$"}
    return next((kind for kind in patterns if re.search(patterns[kind], name, re.IGNORECASE)), None)
