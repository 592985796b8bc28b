"""Channels against time, or against pixels."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tables import Table


@dataclasses.dataclass
class Recording(Table):
    """``values`` is ``[samples, channels]``."""

    paths: list[Path] = dataclasses.field(default_factory=list)
    rate: float | None = None
    image_shape: tuple[int, ...] | None = None
    times: tuple[str, NDArray[Any]] | None = None
    transposed: bool = False
    """Whether its file has a channel a row."""
    types: list[str] = dataclasses.field(default_factory=list)
    """Each channel's, in MNE's words, where the file gives them."""
    unused: dict[int, str] = dataclasses.field(default_factory=dict)
    """The channels that are no signals to separate, and why not."""
    bad_spans: list[slice] = dataclasses.field(default_factory=list)
    """The samples that are annotated as bad."""
    raw: Any = None
    """MNE's Raw, if MNE read the file."""

    def mark_bad(self, text: str, onset: float, duration: float | None) -> None:
        """Notes an annotation, in seconds from the first sample, if it says that data are bad."""
        if re.search(r"(^|/)bad", text, re.IGNORECASE):  # BrainVision puts a type before the text
            ends = (
                max(round(time * (self.rate or 0)), 0) for time in (onset, onset + (duration or 0))
            )
            self.bad_spans.append(slice(*ends))

    def is_bad(self) -> NDArray[np.bool_]:
        """For each sample."""
        bad = np.zeros(len(self.values), bool)
        for span in self.bad_spans:
            bad[span] = True
        return bad
