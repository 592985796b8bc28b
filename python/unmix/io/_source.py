"""What a format's reader is given, and what it returns."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

Loaders: TypeAlias = dict[str, Callable[[], NDArray[Any]]]
"""A file's arrays by name, each loaded on demand."""


@dataclass
class Source:
    path: Path
    chosen: str | None = None
    """The NAME of FILE:NAME."""
    left_out: list[str] = field(default_factory=list)
    rate: float | None = None
    """Samples a second, once a reader has found it."""

    def note_cut(self) -> None:
        self.left_out.append(f"the end of {self.path}, which is cut short or damaged")


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns whatever a reader raises into an error that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        if str(error).startswith("cannot read"):
            raise
        raise ValueError(f"cannot read {path}: {error}") from error
