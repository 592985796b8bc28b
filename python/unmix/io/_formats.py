"""One reader a file format. A reader lists a file's arrays and loads them on demand."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._limits import require_within_limit

Loaders: TypeAlias = dict[str, Callable[[], NDArray[Any]]]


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
    if {"format.npy", "shape.npy", "data.npy"} < {each.filename for each in members}:
        import scipy.sparse

        require_within_limit(sum(each.file_size for each in members))
        return {path.stem: lambda: scipy.sparse.load_npz(path)}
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
            return _dataset(stored).T  # HDF5 lists MATLAB's dimensions in reverse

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


def read_hdf5(path: Path) -> Loaders:
    import h5py

    def load(name: str) -> NDArray[Any]:
        with h5py.File(path, "r") as file:
            return _dataset(file[name])

    names: list[str] = []
    with h5py.File(path, "r") as file:
        file.visititems(
            lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None
        )
    return {name: functools.partial(load, name) for name in names}


def _dataset(stored: Any) -> NDArray[Any]:
    if stored.external or stored.is_virtual:
        raise ValueError(f"{stored.name} is kept in other files")
    require_within_limit(stored.nbytes)
    array: NDArray[Any] = stored[...]
    return array["real"] + 1j * array["imag"] if array.dtype.names == ("real", "imag") else array


def read_iq(path: Path) -> Loaders:
    """Interleaved little-endian I and Q, of the type that the suffix names."""

    def load() -> NDArray[Any]:
        kind, size = np.dtype(_IQ_TYPES[path.suffix.lower()]), path.stat().st_size
        if size % (2 * kind.itemsize):
            raise ValueError(f"its {size} bytes are not a whole number of {kind} pairs")
        require_within_limit(size if kind.kind == "f" else size * 4 // kind.itemsize)
        parts = np.fromfile(path, kind).astype(np.result_type(kind, np.float32), copy=False)
        return (parts - 127.5 if kind.kind == "u" else parts).view(
            np.result_type(parts, np.complex64)
        )

    return {path.stem: load}


def read_audio(path: Path) -> Loaders:
    import soundfile

    def load() -> NDArray[Any]:
        with soundfile.SoundFile(path) as file:
            require_within_limit(4 * file.frames * file.channels)
            return np.asarray(file.read(dtype="float32"))

    return {path.stem: load}


def open_edf(path: Path) -> Any:
    """BDF has the header of EDF but for its first byte, and is often misnamed."""
    import edfio

    require_within_limit(4 * path.stat().st_size)
    with path.open("rb") as file:
        is_bdf = file.read(1) == b"\xff"
    return (edfio.read_bdf if is_bdf else edfio.read_edf)(path)


def read_edf(path: Path) -> Loaders:
    """The signals that have the highest rate, as columns."""

    def load() -> NDArray[Any]:
        signals = open_edf(path).signals
        rate = max(signal.sampling_frequency for signal in signals)
        return np.stack([signal.data for signal in signals if signal.sampling_frequency == rate]).T

    return {path.stem: load}


_IQ_TYPES = {
    ".cf32": "<f4",
    ".fc32": "<f4",
    ".cfile": "<f4",
    ".cf64": "<f8",
    ".cs16": "<i2",
    ".sc16": "<i2",
    ".cs8": "i1",
    ".cu8": "u1",
}
IQ = tuple(_IQ_TYPES)
AUDIO = (".wav", ".flac", ".ogg")
EDF = (".edf", ".bdf")
IMAGES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp")
READERS: dict[str, Callable[[Path], Loaders]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
    **dict.fromkeys(EDF, read_edf),
    **dict.fromkeys(IQ, read_iq),
    **dict.fromkeys(AUDIO, read_audio),
    **dict.fromkeys(IMAGES, read_image),
}
