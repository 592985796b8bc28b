"""Recover x from y = Hx + w, with error bars."""

from ._constellation import Constellation, constellation
from ._core import instruction_set, instruction_sets, set_instruction_set
from ._detect import Detection, detect
from ._status import Status, StatusWarning

__all__ = [
    "Constellation",
    "Detection",
    "Status",
    "StatusWarning",
    "constellation",
    "detect",
    "instruction_set",
    "instruction_sets",
    "set_instruction_set",
]
