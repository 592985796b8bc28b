"""HDF5, through h5py."""

import functools
from typing import Any

from numpy.typing import NDArray

from ._limits import require_within_limit
from ._source import Loaders, Source


def read_hdf5(source: Source) -> Loaders:
    import h5py

    def load(name: str) -> NDArray[Any]:
        with h5py.File(source.path, "r") as file:
            return read_dataset(file[name])

    names: list[str] = []
    with h5py.File(source.path, "r") as file:
        file.visititems(
            lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None
        )
    return {name: functools.partial(load, name) for name in names}


def read_dataset(stored: Any) -> NDArray[Any]:
    if stored.external or stored.is_virtual:
        raise ValueError(f"{stored.name} is kept in other files")
    require_within_limit(stored.nbytes)
    array: NDArray[Any] = stored[...]
    return array["real"] + 1j * array["imag"] if array.dtype.names == ("real", "imag") else array
