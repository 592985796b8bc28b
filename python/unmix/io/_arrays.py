"""Named arrays in and out of files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._atomic import writing
from ._formats import READERS
from ._images import write_png
from ._radio import BART
from ._source import Source, blaming
from .tables import TABLES, Table, read_table, write_columns

ARRAY_OUTPUTS = (".npz", ".mat", ".npy", *TABLES)
COLUMN_MAJOR = (".mat", *BART)


class ArrayFile(Source):
    """A file of arrays, given as ``path`` or ``path:name``. Nothing is ever unpickled."""

    def __init__(self, source: str, threads: int | None = None) -> None:
        file, colon, name = source.rpartition(":")
        names_a_variable = colon and Path(file).suffix and not Path(source).exists()
        super().__init__(
            Path(file if names_a_variable else source), name if names_a_variable else None
        )
        self._threads = threads
        if not self.path.is_file():
            raise ValueError(f"there is no file {self.path}")
        self.suffix = self.path.suffix.lower()
        if self.suffix not in (*READERS, *TABLES):
            raise ValueError(f"{self.path} must end in one of {', '.join((*READERS, *TABLES))}")
        with blaming(self.path):
            self._loaders = (
                {self.chosen or self.path.stem: self._matrix}
                if self.suffix in TABLES
                else READERS[self.suffix](self)
            )

    @property
    def only_matrices(self) -> bool:
        """Whether vectors and scalars come as matrices, whose batch may lie either way."""
        return self.suffix in (*COLUMN_MAJOR, *TABLES)

    def table(self, *, is_matrix: bool = False) -> Table:
        """The file as named columns."""
        if self.suffix in TABLES:
            with blaming(self.path):
                return read_table(
                    self.path, self.chosen, is_matrix=is_matrix, threads=self._threads
                )
        values = self.load(self.pick("x", "data"))
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or not values.size:
            raise ValueError(f"{self.path} has shape {values.shape}; it must be [rows, columns]")
        names = [str(index) for index in range(values.shape[1])]
        return Table(names, values, lines=range(1, len(values) + 1), left_out=self.left_out)

    def _matrix(self) -> NDArray[Any]:
        table = self.table(is_matrix=True)
        table.require_complete()
        self.left_out = table.left_out
        return table.values

    def find(self, *names: str) -> str | None:
        """The variable with one of these names, in any letter case, or a field of the struct."""
        structs = {
            name.rpartition(".")[0] for name in ([self.chosen] if self.chosen else self._loaders)
        }
        fields = [f"{struct}.{name}" for struct in structs for name in names if len(structs) == 1]
        for name in (*fields, *names):
            if name in self._loaders:
                return name
            matches = [held for held in self._loaders if held.lower() == name.lower()]
            if len(matches) == 1:
                return matches[0]
        return None

    def pick(self, *usual_names: str) -> str:
        """The variable that the source named, or else the only one, or one with a usual name."""
        if self.chosen is None and len(self._loaders) == 1:
            return next(iter(self._loaders))
        wanted = usual_names if self.chosen is None else (self.chosen,)
        if name := self.find(*wanted):
            return name
        raise ValueError(
            f"{self.path} has no variable {wanted[0]!r}; it holds "
            f"{', '.join(self._loaders) or 'no numbers'}. Name one as {self.path}:NAME"
        )

    def load(self, name: str, *, numbers: bool = True) -> NDArray[Any]:
        """The numbers of one variable."""
        with blaming(self.path):
            array = self._loaders[name]()
        if numbers and array.dtype.kind not in "biufc":
            raise ValueError(f"{self.path}:{name} is not an array of numbers")
        return array


def write_arrays(path: Path, arrays: Mapping[str, Any], threads: int | None = None) -> None:
    """Write .npz or .mat atomically; a .npy, .png or table takes the first array alone."""
    suffix = path.suffix.lower()
    first = next(iter(arrays.values()))
    if suffix in TABLES:
        rows = np.atleast_1d(first)
        write_columns(path, None, [*rows.reshape(len(rows), -1).T], threads)
    elif suffix == ".png":
        write_png(path, first)
    else:
        with writing(path) as stream:
            if suffix == ".npy":
                np.save(stream, first)
            elif suffix == ".npz":
                np.savez(stream, **arrays)
            else:
                _write_mat(stream, arrays)


def _write_mat(stream: object, arrays: Mapping[str, Any]) -> None:
    import scipy.io

    try:
        scipy.io.savemat(stream, arrays, oned_as="column")
    except (scipy.io.matlab.MatWriteError, OverflowError):
        raise ValueError("an array is over the 4 GiB that .mat holds; write .npz instead") from None
