"""Checks and conversions that the public functions share."""

import enum
import numbers
import os
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Progress: TypeAlias = Callable[[int, int], object]
Choice = TypeVar("Choice", bound=enum.Enum)

SINGLE = frozenset(map(np.dtype, (np.float32, np.complex64)))
_READ_IN_PLACE = SINGLE | frozenset(map(np.dtype, (np.float64, np.complex128)))


def to_numpy(value: Any) -> NDArray[Any]:
    """Like ``np.asarray``, which fails on lazy or GPU tensors and mistypes nullable columns."""
    if hasattr(value, "resolve_conj"):
        value = value.cpu() if hasattr(value, "cpu") else value
        value = value.detach().resolve_conj().resolve_neg()
    elif hasattr(value, "to_numpy") and hasattr(value, "isna"):
        types = [*value.dtypes] if value.ndim > 1 else [value.dtype]
        is_nullable = not all(isinstance(each, np.dtype) for each in types)
        if is_nullable and all(each.kind in "biufc" for each in types):
            plain = (getattr(each, "numpy_dtype", each.type) for each in types)
            value = value.to_numpy(np.result_type(np.float32, *plain), na_value=np.nan)
    return np.asarray(value)


def as_array(name: str, value: object) -> NDArray[Any]:
    """``value`` as an array the core reads. Floating arrays of any strides are not copied."""
    if type(value) is np.ndarray and value.dtype in _READ_IN_PLACE and value.flags.aligned:
        return value
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill them or leave those problems out")
    try:
        array = to_numpy(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biufc":
        given = "None" if value is None else f"a {type(value).__name__} of dtype {array.dtype}"
        raise TypeError(f"{name} is {given}; it must hold numbers")
    if kind == "c":
        dtype = np.dtype(np.complex64 if size <= 8 else np.complex128)
    else:
        dtype = np.dtype(np.float32 if size <= (4 if kind == "f" else 2) else np.float64)
    if array.dtype == dtype and array.flags.aligned:
        return array
    return np.broadcast_to(stored_part(array).astype(dtype), array.shape)


def stored_part(array: NDArray[Any]) -> NDArray[Any]:
    """``array`` with each axis along which it is broadcast cut to 1."""
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def as_real_array(name: str, value: object) -> NDArray[Any]:
    """Like `as_array`, for values that must not be complex."""
    array = as_array(name, value)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex; it must be real")
    return array


def as_optional_array(name: str, value: object) -> NDArray[Any] | float | None:
    """Like `as_array`, but the core takes None and Python floats as they are."""
    return value if value is None or type(value) is float else as_array(name, value)


def as_choice(name: str, value: object, choices: type[Choice]) -> Choice:
    """The member of ``choices`` that ``value`` names, in any letter case."""
    if isinstance(value, str) and value.lower() in choices.__members__:
        return choices[value.lower()]
    allowed = ", ".join(map(repr, choices.__members__))
    raise ValueError(f"{name} is {value!r}; it must be one of {allowed}")


def as_count(name: str, value: object, most: int = 2**31 - 1, least: int = 1) -> int:
    """A whole number, by default a positive one."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} is {value!r}; it must be a whole number")
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}; it must be from {least} to {most}")
    return int(value)


def as_seed(random_state: object) -> int:
    """A seed from a whole number or one of NumPy's generators. None is 0, so that runs repeat."""
    if isinstance(random_state, int | np.integer) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    if random_state is not None:
        raise ValueError(f"random_state is {random_state!r}; it must be 0 or more, or a generator")
    return 0


def as_number(name: str, value: object) -> float:
    """A real number."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; it must be a real number")
    return float(value)


def thread_count(threads: int | None) -> int:
    """As many as were asked for, or as the cores that this process may run on."""
    if threads is not None:
        return as_count("threads", threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_limit(threads: int | None, progress: object) -> int:
    """Check both arguments, and give the core's thread count, in which 0 means all."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress is {progress!r}; it must be a function of (done, total)")
    return 0 if threads is None else as_count("threads", threads)
