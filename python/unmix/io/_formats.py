"""One reader a file format. A reader lists a file's arrays and loads them on demand."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Loaders: TypeAlias = dict[str, Callable[[], NDArray[Any]]]

MAX_ARRAY_BYTES = 16 * 2**30


def require_within_limit(size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise ValueError(
            f"an array takes {size / 2**30:.0f} GiB and the limit is {MAX_ARRAY_BYTES >> 30} GiB; "
            "split it, or save it as .npy, which is read in place"
        )


def read_npy(path: Path) -> Loaders:
    return {path.stem: lambda: np.asarray(np.lib.format.open_memmap(path, mode="r"))}


def read_npz(path: Path) -> Loaders:
    import zipfile

    def load(member: zipfile.ZipInfo) -> NDArray[Any]:
        require_within_limit(member.file_size)
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    return {each.filename.removesuffix(".npy"): functools.partial(load, each) for each in members}


def read_mat(path: Path) -> Loaders:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        return _read_mat_73(path)

    def load(name: str, shape: tuple[int, ...], kind: str) -> NDArray[Any]:
        if kind != "sparse":
            require_within_limit(math.prod(shape) * (4 if kind == "single" else 8))
        array: NDArray[Any] = scipy.io.loadmat(path, variable_names=[name])[name]
        # MATLAB stores whole-numbered doubles as integers, to save space.
        return array.astype(np.float64) if kind == "double" and array.dtype.kind in "iu" else array

    return {entry[0]: functools.partial(load, *entry) for entry in scipy.io.whosmat(path)}


def _read_mat_73(path: Path) -> Loaders:
    import h5py

    def load(name: str) -> NDArray[Any]:
        with h5py.File(path, "r") as file:
            stored = file[name]
            if not isinstance(stored, h5py.Dataset) or stored.attrs.get("MATLAB_class") == b"char":
                raise ValueError(f"{name} is not a dense array of numbers")
            if stored.attrs.get("MATLAB_empty"):
                return np.empty(0)
            require_within_limit(stored.nbytes)
            array: NDArray[Any] = stored[...]
        if array.dtype.names == ("real", "imag"):
            array = array["real"] + 1j * array["imag"]
        return array.T  # HDF5 lists MATLAB's dimensions in reverse

    with h5py.File(path, "r") as file:
        return {name: functools.partial(load, name) for name in file if not name.startswith("#")}


def read_image(path: Path) -> Loaders:
    """Grey levels, at the file's own depth."""
    import PIL.Image
    import PIL.ImageOps

    def load() -> NDArray[Any]:
        with PIL.Image.open(path) as image:
            require_within_limit(4 * image.width * image.height)
            return np.asarray(PIL.ImageOps.exif_transpose(image).convert("F"))

    return {path.stem: load}


IMAGES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp")
READERS: dict[str, Callable[[Path], Loaders]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    **dict.fromkeys(IMAGES, read_image),
}
