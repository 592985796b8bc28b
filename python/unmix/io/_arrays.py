"""Named arrays in and out of files."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._atomic import replacing
from ._formats import READERS, Loaders
from ._table_writer import write_table
from ._tables import TABLES, Table, read_table

ARRAY_OUTPUTS = (".npz", ".mat", ".npy", *TABLES)


class ArrayFile:
    """A file of arrays, given as ``path`` or ``path:name``. Nothing is ever unpickled."""

    def __init__(self, source: str) -> None:
        file, colon, name = source.rpartition(":")
        names_a_variable = colon and Path(file).suffix and not Path(source).exists()
        self.path = Path(file if names_a_variable else source)
        self._chosen = name if names_a_variable else None
        if not self.path.is_file():
            raise ValueError(f"there is no file {self.path}")
        suffix = self.path.suffix.lower()
        if suffix not in (*READERS, *TABLES):
            raise ValueError(f"{self.path} must end in one of {', '.join((*READERS, *TABLES))}")
        self.left_out: list[str] = []
        with blaming(self.path):
            self._loaders = (
                self._table_loaders() if suffix in TABLES else READERS[suffix](self.path)
            )

    @property
    def only_matrices(self) -> bool:
        """Whether vectors and scalars come as matrices, whose batch may lie either way."""
        return self.path.suffix.lower() in (".mat", *TABLES)

    def table(self, *, complete: bool = False) -> Table:
        """The file as named columns. With ``complete``, a missing cell is refused."""
        if self.path.suffix.lower() not in TABLES:
            values = self.load(self.pick("x", "data"))
            values = values[:, None] if values.ndim == 1 else values
            if values.ndim != 2:
                raise ValueError(
                    f"{self.path} has shape {values.shape}; it must be [rows, columns]"
                )
            return Table(
                [str(index) for index in range(values.shape[1])],
                values,
                list(range(1, len(values) + 1)),
            )
        with blaming(self.path):
            table = read_table(self.path)
            if self._chosen is not None:
                column = [table.index_of(self._chosen)]
                table = Table([self._chosen], table.values[:, column], table.lines)
            if complete:
                table.require_complete()
        return table

    def _table_loaders(self) -> Loaders:
        def load() -> NDArray[Any]:
            table = self.table(complete=True)
            self.left_out = table.left_out
            return table.values

        return {self._chosen or self.path.stem: load}

    def find(self, *names: str) -> str | None:
        """The variable with one of these names, in any letter case."""
        for name in names:
            if name in self._loaders:
                return name
            matches = [held for held in self._loaders if held.lower() == name.lower()]
            if len(matches) == 1:
                return matches[0]
        return None

    def pick(self, *usual_names: str) -> str:
        """The variable that the source named, or else the only one, or one with a usual name."""
        if self._chosen is None and len(self._loaders) == 1:
            return next(iter(self._loaders))
        wanted = usual_names if self._chosen is None else (self._chosen,)
        if name := self.find(*wanted):
            return name
        raise ValueError(
            f"{self.path} has no variable {wanted[0]!r}; it holds "
            f"{', '.join(self._loaders) or 'nothing'}. Name one as {self.path}:NAME"
        )

    def load(self, name: str, *, numbers: bool = True) -> NDArray[Any]:
        """The numbers of one variable."""
        with blaming(self.path):
            array = self._loaders[name]()
        if numbers and array.dtype.kind not in "biufc":
            raise ValueError(f"{self.path}:{name} is not an array of numbers")
        return array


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


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write .npz or .mat atomically; a .npy, .png or table takes the first array alone."""
    suffix = path.suffix.lower()
    if suffix in TABLES:
        first = np.atleast_1d(next(iter(arrays.values())))
        write_table(path, None, first.reshape(len(first), -1))
        return
    with replacing(path) as draft, draft.open("wb") as stream:
        if suffix == ".npy":
            np.save(stream, next(iter(arrays.values())))
        elif suffix == ".png":
            _write_png(stream, next(iter(arrays.values())))
        elif suffix == ".npz":
            np.savez(stream, **arrays)
        else:
            _write_mat(stream, arrays)


def _write_png(stream: Any, image: NDArray[Any]) -> None:
    """The modulus of a complex image, from 0, or a real one's whole range, as 0 to 255."""
    import PIL.Image

    levels = np.abs(image) if np.iscomplexobj(image) else image - image.min()
    scaled = levels * (255 / levels.max()) if levels.max() > 0 else levels
    PIL.Image.fromarray(np.rint(scaled).astype(np.uint8)).save(stream, "png")


def _write_mat(stream: object, arrays: Mapping[str, Any]) -> None:
    import scipy.io

    try:
        scipy.io.savemat(stream, arrays, oned_as="column")
    except (scipy.io.matlab.MatWriteError, OverflowError):
        raise ValueError("an array is over the 4 GiB that .mat holds; write .npz instead") from None
