"""MATLAB's files. Their arrays of numbers are listed, and a struct's as ``struct.field``."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._hdf5 import read_dataset
from ._limits import require_within_limit
from ._source import Loaders, Source

_NUMBERS = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read_mat(source: Source) -> Loaders:
    import scipy.io

    version = scipy.io.matlab.matfile_version(source.path)[0]
    loaders, others = (_list_v73 if version == 2 else _list_v5)(source)
    if kind := others.get(source.chosen or ""):
        raise ValueError(f"{source.chosen} is a MATLAB {kind}, not an array of numbers")
    return loaders


def _list_v5(source: Source) -> tuple[Loaders, dict[str, str]]:
    """The arrays, and the class of each other variable."""
    import scipy.io

    def load(name: str, shape: tuple[int, ...], kind: str) -> NDArray[Any]:
        if kind != "sparse":
            require_within_limit(math.prod(shape) * (4 if kind == "single" else 8))
        array: NDArray[Any] = scipy.io.loadmat(source.path, variable_names=[name])[name]
        # MATLAB stores whole-numbered doubles as integers, to save space.
        return array.astype(np.float64) if kind == "double" and array.dtype.kind in "iu" else array

    variables = [each for each in _variables(source) if not each[0].startswith("__")]
    loaders: Loaders = {
        each[0]: functools.partial(load, *each) for each in variables if each[2] in _NUMBERS
    }
    others = {name: kind for name, _, kind in variables if kind not in _NUMBERS}
    # A struct is read whole, so only if it is asked for, or there is nothing else.
    asked = (source.chosen or "").partition(".")[0].lower()
    opens_all = not (asked or loaders)
    for name, shape, kind in variables:
        if kind == "struct" and (opens_all or name.lower() == asked):
            loaders |= _fields(name, load(name, shape, others.pop(name)))
    return loaders, others


def _variables(source: Source) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """SciPy cannot list a string, a table or any other object, so then each is listed alone."""
    import scipy.io

    try:
        yield from scipy.io.whosmat(source.path)
    except TypeError:
        with source.path.open("rb") as stream:
            for _, part in scipy.io.matlab.varmats_from_mat(stream):
                with contextlib.suppress(TypeError):
                    yield from scipy.io.whosmat(part)


def _fields(name: str, value: Any) -> Loaders:
    if type(value) is np.ndarray and value.dtype.names:
        members = (
            (f"{name}({index + 1})" if value.size > 1 else name, element)
            for index, element in enumerate(value.ravel("F"))
        )
        return {
            path: load
            for prefix, element in members
            for field in value.dtype.names
            for path, load in _fields(f"{prefix}.{field}", element[field]).items()
        }
    if not hasattr(value, "dtype") or value.dtype.kind not in "biufc":
        return {}
    # SciPy does not say whether these integers were doubles.
    return {name: lambda: value.astype(np.float64) if value.dtype.kind in "iu" else value}


def _list_v73(source: Source) -> tuple[Loaders, dict[str, str]]:
    """An object is stored as integers that point to its parts, and only its class tells."""
    import h5py

    def load(name: str) -> Any:
        with h5py.File(source.path, "r") as file:
            stored = file[name]
            if "MATLAB_sparse" in stored.attrs:
                return _sparse(stored)
            if stored.attrs.get("MATLAB_empty"):
                return np.empty(0)
            return read_dataset(stored).T  # HDF5 lists MATLAB's dimensions in reverse

    loaders: Loaders = {}
    others = {}

    def add(name: str, item: Any) -> None:
        kind = np.array(item.attrs.get("MATLAB_class", "double"), str).item()
        is_array = isinstance(item, h5py.Dataset) or "MATLAB_sparse" in item.attrs
        parent = name.rpartition("/")[0].replace("/", ".")
        if name.startswith("#") or parent in loaders or parent in others:
            return
        if is_array and kind in _NUMBERS and "MATLAB_object_decode" not in item.attrs:
            loaders[name.replace("/", ".")] = functools.partial(load, name)
        elif kind not in ("struct", "double"):
            others[name.replace("/", ".")] = kind

    with h5py.File(source.path, "r") as file:
        file.visititems(add)
    return loaders, others


def _sparse(stored: Any) -> Any:
    import scipy.sparse

    starts = read_dataset(stored["jc"]).astype(np.int64)
    values, rows = (
        read_dataset(stored[each]) if each in stored else np.empty(0) for each in ("data", "ir")
    )
    shape = int(stored.attrs["MATLAB_sparse"]), len(starts) - 1
    return scipy.sparse.csc_array((values, np.array(rows, np.int64), starts), shape)
