"""Writing a file without ever losing one."""

import contextlib
import io
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from .. import _core


def check_output(
    path: Path, suffixes: Collection[str], *, inputs: Iterable[Path] = (), force: bool
) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the output {path} must end in one of {', '.join(suffixes)}")
    if not path.parent.is_dir():
        raise ValueError(f"the folder {path.parent} of the output does not exist")
    if not path.exists():
        return
    if any(path.samefile(each) for each in inputs):
        raise ValueError(f"the output {path} is also an input; choose another name")
    if not path.is_file():
        raise ValueError(f"the output {path} exists and is not a regular file")
    if not force:
        raise ValueError(f"the output {path} exists; pass --force to replace it")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft of the same name, which becomes ``path`` once it is complete and on the disk."""
    try:
        with contextlib.closing(_core.Draft(path)) as draft:
            yield draft.path
            draft.commit()
    except OSError as error:
        # The draft is gone, and its name would only puzzle.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A stream to the draft of ``path``, on which every failure to write raises."""
    with replacing(path) as draft, _Stream(io.FileIO(draft, "w+")) as stream:
        yield stream


class _Stream(io.BufferedRandom):
    def fileno(self) -> int:
        """Given the descriptor, NumPy and Pillow write past this class and can miss a full disk."""
        raise io.UnsupportedOperation("fileno")
