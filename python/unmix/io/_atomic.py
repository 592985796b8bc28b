"""Writing a file without ever losing one."""

import contextlib
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path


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
    """A scratch file of the same name, which becomes ``path`` once it is complete."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".unmix-") as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
