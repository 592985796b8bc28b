import enum
from collections.abc import Callable, Sequence
from typing import Any

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def set_instruction_set(name: str, /) -> None: ...

class Constellation:
    def __init__(self, points: Sequence[complex], /) -> None: ...
    @staticmethod
    def named(name: str, /) -> Constellation: ...
    @property
    def points(self) -> list[complex]: ...

class DetectMethod(enum.Enum):
    auto = 0

class Demap(enum.Enum):
    app = 0

class EpVariant(enum.Enum):
    calibrated = 0

class DetectOptions:
    def __init__(
        self,
        method: DetectMethod,
        demap: Demap,
        variant: EpVariant,
        iterations: int | None,
        damping: float | None,
    ) -> None: ...

class Detector:
    def __init__(self, modulation: Sequence[Constellation], options: DetectOptions, /) -> None: ...
    def run(
        self,
        inputs: tuple[Any, ...],
        wanted: int,
        result: object,
        supply: Callable[..., object] | None,
        threads: int,
        progress: Callable[[int, int], object] | None,
    ) -> int: ...
