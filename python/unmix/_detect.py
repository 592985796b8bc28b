"""MIMO detection."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import (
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

_FIELDS = ("llr", "extrinsic", "bits", "symbols", "mean", "var", "status", "logits")
# Sets of fields, with a bit for each.
_USUAL, _BOTH_LLRS, _EXTRINSIC = 0b1111111, 0b11, 0b10
_QUANTISED = 1 << len(_FIELDS)


class Detection:
    """The result of `detect`, for K streams and q bits a symbol.

    A problem whose ``status`` is not 0 has LLRs of 0 and the constellation's mean and variance.
    """

    __slots__ = _FIELDS

    llr: NDArray[Any]
    """``[..., K, q]``: the posterior ln P(1)/P(0) of each bit; int8 given ``llr_step``."""
    extrinsic: NDArray[Any]
    """``[..., K, q]``: ``llr`` less ``prior_llr``; without priors, the same array as ``llr``."""
    bits: NDArray[np.uint8]
    """``[..., K, q]``: 1 where ``llr`` is positive, before any rounding."""
    symbols: NDArray[np.int32]
    """``[..., K]``: the index of each stream's likeliest point."""
    mean: NDArray[np.complexfloating[Any, Any]]
    """``[..., K]``: the posterior mean of each symbol."""
    var: NDArray[np.floating[Any]]
    """``[..., K]``: its posterior variance."""
    status: NDArray[np.uint8]
    """``[...]``: a `Status` for each problem."""
    logits: NDArray[np.floating[Any]]
    """``[..., K, 2**q]``: each point's posterior log-probability. Only if ``outputs`` names it."""

    def __repr__(self) -> str:
        held = (f"{name}{getattr(self, name).shape}" for name in _FIELDS if hasattr(self, name))
        return f"<Detection {' '.join(held)}>"


def detect(
    y: ArrayLike,
    h: ArrayLike,
    noise: ArrayLike | None,
    modulation: Modulation,
    *,
    method: Literal["auto", "ep", "amp", "lmmse", "zf", "ml", "kbest"] = "auto",
    noise_diag: ArrayLike | None = None,
    noise_cov: ArrayLike | None = None,
    h_error: ArrayLike | None = None,
    prior_llr: ArrayLike | None = None,
    iterations: int | None = None,
    damping: float | None = None,
    paths: int | None = None,
    effort: int | None = None,
    demap: Literal["app", "maxlog"] = "app",
    llr_step: float | None = None,
    variant: Literal["calibrated", "textbook"] = "calibrated",
    device: Literal["cpu", "cuda"] = "cpu",
    outputs: str | Collection[str] | None = None,
    out: Detection | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Detection:
    """Detect the symbols x of a batch of problems y = h x + w.

    Leading dimensions, written ``...``, broadcast by NumPy's rules. The results are single
    precision if ``y`` and ``h`` both are. Where ``y``, ``h`` and the constellation are all real, so
    is the noise.

    Args:
        y: Received vectors, ``[..., M]``.
        h: Channels, ``[..., M, K]``. Work on a channel broadcast over many vectors is shared.
        noise: ``E|w|^2`` at each antenna, a scalar or ``[...]``; None with ``noise_diag`` or
            ``noise_cov``.
        modulation: A name such as ``"16qam"``, a `Constellation`, or a list with one for each
            stream. A stream with fewer bits than the largest leaves its last LLRs at 0.
        method: ``"auto"``, which is near ML, or ``"ep"``, ``"kbest"``, ``"amp"``, ``"lmmse"``,
            ``"zf"`` or ``"ml"``.
        noise_diag: A noise variance for each antenna, ``[..., M]``.
        noise_cov: The noise covariance, ``[..., M, M]``.
        h_error: The variance of the error in ``h``, broadcast to it.
        prior_llr: ln P(1)/P(0) of each bit, ``[..., K, q]``. Infinities mark known bits.
        iterations: For EP and AMP.
        damping: For EP and AMP: the weight on the old value, from 0 to below 1.
        paths: For K-best: 1 to 256, by default 32.
        effort: For ``"auto"``: the most paths that a search may keep, 1 to 256, which bounds the
            time whatever the data.
        demap: ``"app"`` sums over the points; ``"maxlog"`` keeps the likeliest.
        llr_step: Give ``llr`` and ``extrinsic`` as int8, in steps of this, rounded and held to
            +-127. An int8 ``prior_llr`` is then read in the same steps.
        variant: ``"textbook"`` is the EP of Cespedes et al. and Sionna, which is overconfident.
        device: ``"cuda"`` streams the batch through a GPU, for EP, AMP, LMMSE and ZF. It needs a
            build with CUDA, and never falls back to the CPU.
        outputs: The attributes to compute, such as ``"llr"``; by default, all but ``logits``.
        out: An earlier result of the same shape and precision, to be overwritten and returned.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on this thread while the work runs.

    Warns:
        StatusWarning: Once, if some problems failed. The others are unaffected.
    """
    if llr_step is not None and isinstance(prior_llr, np.ndarray) and prior_llr.dtype == np.int8:
        prior_llr = as_array("prior_llr", prior_llr) * as_number("llr_step", llr_step)
    inputs = (
        as_array("y", y),
        as_array("h", h),
        noise if type(noise) is float else as_optional_array("noise", noise),
        None if noise_cov is None else as_array("noise_cov", noise_cov),
        None if h_error is None else as_array("h_error", h_error),
        None if prior_llr is None else as_array("prior_llr", prior_llr),
        None if noise_diag is None else as_array("noise_diag", noise_diag),
    )
    if type(modulation) is list:
        modulation = tuple(modulation)
    settings = (
        modulation,
        method,
        demap,
        variant,
        iterations,
        damping,
        paths,
        device,
        effort,
        llr_step,
    )
    try:
        detector = _cached_detector(*settings)
    except TypeError:  # An unhashable argument: build without the cache, to name it.
        detector = _detector(*settings)

    wanted = (
        _USUAL if outputs is None else _mask(outputs if type(outputs) is str else tuple(outputs))
    )
    if llr_step is not None:
        wanted |= _QUANTISED
    one_llr = prior_llr is None and wanted & _BOTH_LLRS == _BOTH_LLRS
    result, supply = Detection(), None
    if out is not None:
        inputs, supply = _apart_from(out, inputs), functools.partial(_reuse, out)
    failures = detector.run(
        inputs,
        wanted & ~_EXTRINSIC if one_llr else wanted,
        result,
        supply,
        0 if threads is None and progress is None else thread_limit(threads, progress),
        progress,
    )
    if one_llr:
        result.extrinsic = result.llr
    if failures:
        warn_of_failures(result.status)
    return result if out is None else _moved(result, out)


def native_options(
    method: str,
    demap: str = "app",
    variant: str = "calibrated",
    iterations: object = None,
    damping: object = None,
    paths: object = None,
    device: str = "cpu",
    effort: object = None,
    llr_step: object = None,
) -> _core.DetectOptions:
    return _core.DetectOptions(
        as_choice("method", method, _core.DetectMethod),
        as_choice("demap", demap, _core.Demap),
        as_choice("variant", variant, _core.EpVariant),
        None if iterations is None else as_count("iterations", iterations),
        None if damping is None else as_number("damping", damping),
        None if paths is None else as_count("paths", paths),
        as_choice("device", device, _core.Device),
        None if effort is None else as_count("effort", effort, most=256),
        None if llr_step is None else as_number("llr_step", llr_step),
    )


def native_modulation(modulation: Any) -> list[_core.Constellation]:
    streams = modulation if isinstance(modulation, tuple | list) else (modulation,)
    return [
        (each if isinstance(each, Constellation) else constellation(each))._native
        for each in streams
    ]


def _detector(modulation: Any, *settings: Any) -> _core.Detector:
    return _core.Detector(native_modulation(modulation), native_options(*settings))


_cached_detector = functools.lru_cache(maxsize=64, typed=True)(_detector)


@functools.lru_cache(maxsize=64)
def _mask(outputs: str | tuple[str, ...]) -> int:
    names = (outputs,) if isinstance(outputs, str) else outputs
    for name in names:
        if name not in _FIELDS:
            raise ValueError(f"outputs names {name!r}; the outputs are {', '.join(_FIELDS)}")
    return sum(1 << bit for bit, field in enumerate(_FIELDS) if field in (*names, "status"))


def _reuse(out: Detection, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    array: NDArray[Any] | None = getattr(out, name, None)
    if array is None or (name == "extrinsic" and array is getattr(out, "llr", None)):
        return np.empty(shape, dtype)
    if (array.shape, array.dtype) != (shape, dtype):
        raise ValueError(
            f"out.{name} is {array.dtype} {array.shape}; this call needs {dtype} {shape}"
        )
    return array


def _moved(result: Detection, out: Detection) -> Detection:
    """``out``, holding the arrays of ``result`` and none that would be stale."""
    for name in _FIELDS:
        if hasattr(result, name):
            setattr(out, name, getattr(result, name))
        elif hasattr(out, name):
            delattr(out, name)
    return out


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
