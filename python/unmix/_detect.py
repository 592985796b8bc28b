"""MIMO detection."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import (
    SINGLE,
    Progress,
    as_array,
    as_choice,
    as_count,
    as_number,
    as_optional_array,
    thread_limit,
)
from ._constellation import Constellation, constellation
from ._status import warn_of_failures

Modulation: TypeAlias = str | Constellation | Sequence[str | Constellation]
Arrays: TypeAlias = tuple[NDArray[Any] | None, ...]

_FIELDS = ("llr", "extrinsic", "bits", "symbols", "mean", "var", "status")


class Detection:
    """The result of `detect`, for K streams and q bits a symbol.

    A problem whose ``status`` is not 0 has LLRs of 0 and the constellation's mean and variance.
    """

    __slots__ = _FIELDS

    llr: NDArray[np.floating[Any]]
    """``[..., K, q]``: the posterior ln P(1)/P(0) of each bit."""
    extrinsic: NDArray[np.floating[Any]]
    """``[..., K, q]``: ``llr`` less ``prior_llr``; without priors, the same array as ``llr``."""
    bits: NDArray[np.uint8]
    """``[..., K, q]``: 1 where ``llr`` is positive."""
    symbols: NDArray[np.int32]
    """``[..., K]``: the index of each stream's likeliest point."""
    mean: NDArray[np.complexfloating[Any, Any]]
    """``[..., K]``: the posterior mean of each symbol."""
    var: NDArray[np.floating[Any]]
    """``[..., K]``: its posterior variance."""
    status: NDArray[np.uint8]
    """``[...]``: a `Status` for each problem."""

    def __repr__(self) -> str:
        held = (f"{name}{getattr(self, name).shape}" for name in _FIELDS if hasattr(self, name))
        return f"<Detection {' '.join(held)}>"


def detect(
    y: ArrayLike,
    h: ArrayLike,
    noise: ArrayLike | None,
    modulation: Modulation,
    *,
    method: Literal["auto", "ep", "amp", "lmmse", "zf", "ml"] = "auto",
    noise_cov: ArrayLike | None = None,
    h_error: ArrayLike | None = None,
    prior_llr: ArrayLike | None = None,
    iterations: int | None = None,
    damping: float | None = None,
    demap: Literal["app", "maxlog"] = "app",
    variant: Literal["calibrated", "textbook"] = "calibrated",
    outputs: str | Collection[str] | None = None,
    out: Detection | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Detection:
    """Detect the symbols x of a batch of problems y = h x + w.

    Leading dimensions, written ``...``, broadcast by NumPy's rules. The results are single
    precision if ``y`` and ``h`` both are.

    Args:
        y: Received vectors, ``[..., M]``.
        h: Channels, ``[..., M, K]``. Work on a channel broadcast over many vectors is shared.
        noise: ``E|w|^2`` at each antenna, a scalar or ``[...]``; None with ``noise_cov``.
        modulation: A name such as ``"16qam"``, a `Constellation`, or a list with one for each
            stream. A stream with fewer bits than the largest leaves its last LLRs at 0.
        method: ``"ep"`` (which ``"auto"`` is), ``"amp"``, ``"lmmse"``, ``"zf"`` or ``"ml"``.
        noise_cov: The noise covariance, ``[..., M, M]``.
        h_error: The variance of the error in ``h``, broadcast to it.
        prior_llr: ln P(1)/P(0) of each bit, ``[..., K, q]``. Infinities mark known bits.
        iterations: For EP and AMP.
        damping: For EP and AMP: the weight on the old value, from 0 to below 1.
        demap: ``"app"`` sums over the points; ``"maxlog"`` keeps the likeliest.
        variant: ``"textbook"`` is the EP of Cespedes et al. and Sionna, with its overconfident LLRs.
        outputs: The attributes to compute, such as ``"llr"``; by default, all.
        out: An earlier result of the same shape and precision, to be overwritten and returned.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on this thread while the work runs.

    Warns:
        StatusWarning: Once, if some problems failed. The others are unaffected.
    """
    y = as_array("y", y)
    h = as_array("h", h)
    prior = as_optional_array("prior_llr", prior_llr)
    if isinstance(modulation, list):
        modulation = tuple(modulation)
    settings = (modulation, method, demap, variant, iterations, damping)
    try:
        detector = _cached_detector(*settings)
    except TypeError:  # An unhashable argument: build without the cache, to name it.
        detector = _detector(*settings)

    single = y.dtype in SINGLE and h.dtype in SINGLE
    wanted = _wanted(outputs if outputs is None or isinstance(outputs, str) else tuple(outputs))
    # Without priors one array serves as both kinds of LLR.
    one_llr = prior is None and wanted[0] and wanted[1]
    layout = functools.partial(_layout, wanted, one_llr, single)
    inputs = (
        y,
        h,
        as_optional_array("noise", noise),
        as_optional_array("noise_cov", noise_cov),
        as_optional_array("h_error", h_error),
        prior,
    )
    if out is None:
        out = Detection()
        allocate = functools.partial(_allocate, layout)
    else:
        inputs = _apart_from(out, inputs)
        allocate = functools.partial(_reuse, out, layout)

    arrays, failures = detector.run(inputs, single, allocate, thread_limit(threads, progress), progress)
    for name, array in zip(_FIELDS, arrays, strict=True):
        if array is not None:
            setattr(out, name, array)
    if one_llr:
        out.extrinsic = out.llr
    if failures:
        warn_of_failures(out.status)
    return out


def _detector(
    modulation: Any, method: str, demap: str, variant: str, iterations: object, damping: object
) -> _core.Detector:
    streams = modulation if isinstance(modulation, tuple) else (modulation,)
    options = _core.DetectOptions(
        as_choice("method", method, _core.DetectMethod),
        as_choice("demap", demap, _core.Demap),
        as_choice("variant", variant, _core.EpVariant),
        None if iterations is None else as_count("iterations", iterations),
        None if damping is None else as_number("damping", damping),
    )
    resolved = (each if isinstance(each, Constellation) else constellation(each) for each in streams)
    return _core.Detector([each._native for each in resolved], options)


_cached_detector = functools.lru_cache(maxsize=64, typed=True)(_detector)


@functools.lru_cache(maxsize=64)
def _wanted(outputs: str | tuple[str, ...] | None) -> tuple[bool, ...]:
    names = _FIELDS if outputs is None else (outputs,) if isinstance(outputs, str) else outputs
    for name in names:
        if name not in _FIELDS:
            raise ValueError(f"outputs names {name!r}; the outputs are {', '.join(_FIELDS)}")
    return tuple(field in names or field == "status" for field in _FIELDS)


Layout: TypeAlias = tuple[tuple[tuple[int, ...], np.dtype[Any]] | None, ...]


@functools.lru_cache(maxsize=64)
def _layout(
    wanted: tuple[bool, ...], one_llr: bool, single: bool, batch: tuple[int, ...], streams: int, bits: int
) -> Layout:
    """The shape and type of each array that the core fills."""
    real, complex_ = ("f4", "c8") if single else ("f8", "c16")
    by_symbol = (*batch, streams)
    by_bit = (*by_symbol, bits)
    shapes = (by_bit, by_bit, by_bit, by_symbol, by_symbol, by_symbol, batch)
    types = (real, real, "u1", "i4", complex_, real, "u1")
    filled = (wanted[0], wanted[1] and not one_llr, *wanted[2:])
    return tuple(
        (shape, np.dtype(type_)) if fill else None
        for shape, type_, fill in zip(shapes, types, filled, strict=True)
    )


def _allocate(layout: functools.partial[Layout], *shape: object) -> Arrays:
    return tuple([entry and np.empty(*entry) for entry in layout(*shape)])  # type: ignore[misc]


def _reuse(out: Detection, layout: functools.partial[Layout], *shape: object) -> Arrays:
    """The arrays of ``out``, with new ones for those it lacks. It keeps none that would go stale."""
    held = {name: getattr(out, name) for name in _FIELDS if hasattr(out, name)}
    if held.get("extrinsic") is held.get("llr"):
        held.pop("extrinsic", None)
    arrays = []
    for name, entry in zip(_FIELDS, layout(*shape), strict=True):
        array = entry and (held[name] if name in held else np.empty(*entry))
        if entry and (array.shape, array.dtype) != entry:
            raise ValueError(
                f"out.{name} is {array.dtype} {array.shape}; this call needs {entry[1]} {entry[0]}"
            )
        arrays.append(array)
    for name, array in zip(_FIELDS, arrays, strict=True):
        if array is None and hasattr(out, name):
            delattr(out, name)
    return tuple(arrays)


def _apart_from(out: object, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copy any input that lies in ``out``, as priors do when one pass feeds the next."""
    if not isinstance(out, Detection):
        raise TypeError(f"out is a {type(out).__name__}; it must be an earlier result of detect")
    held = [getattr(out, name) for name in _FIELDS if hasattr(out, name)]
    return tuple(
        each.copy()
        if isinstance(each, np.ndarray) and any(np.may_share_memory(each, array) for array in held)
        else each
        for each in inputs
    )
