"""Compressed sensing."""

import functools
from typing import Any, Literal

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
    as_real_array,
    thread_limit,
)
from ._operators import Basis, Operator, flattened
from ._priors import (
    Bounds,
    Prior,
    Quantised,
    as_interval,
    native_likelihood,
    native_prior,
)
from ._recovery import Recovery
from ._status import warn_of_failures


def recover(
    y: ArrayLike,
    A: Any,
    *,
    method: Literal["auto", "vamp", "ep", "amp", "sbl", "ista", "fista", "twist"] = "auto",
    prior: Prior | None = None,
    noise: ArrayLike | None = None,
    bounds: Bounds = None,
    joint: bool = False,
    pooled: bool = False,
    basis: Basis | None = None,
    likelihood: Quantised | Literal["gaussian", "one-bit"] | None = None,
    lam: float | None = None,
    x0: ArrayLike | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    damping: float | None = None,
    variant: Literal["adaptive", "textbook"] = "adaptive",
    out: Recovery | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Recovery:
    """Recover x from y = A x + w. The work is in single precision if ``y`` and ``A`` both are.

    Args:
        y: Measurements, ``[..., M]``, real or complex.
        A: An array ``[M, N]``, an `Operator`, a SciPy sparse matrix, or a linear operator.
        method: ``"auto"`` passes messages, checks the answer, and tries what the check calls for.
        prior: By default a sparse one, learned from each signal. A function of ``(r, variance)``
            is used as a denoiser; it returns the estimate, or ``(estimate, its variance)``.
        noise: ``E|w|^2``, a scalar or ``[...]``; by default learned.
        bounds: ``(lower, upper)`` on each element of a real x; ``(0, None)`` is non-negative.
        joint: The signals along the last batch axis of ``y`` share a support and a noise level.
        pooled: Learn one prior and noise level for the whole batch.
        basis: A `Wavelet` or `DCTBasis` in which x is sparse. The result is still x.
        likelihood: ``"one-bit"`` or `Quantised`, if y is not Ax + w itself.
        lam: For the convex methods, which minimise ``|y - Ax|^2 / 2 + lam |x|_1``. By default it
            follows the residual.
        x0: A start, for all signals or for each.
        max_iter: By default 200 for each attempt, or 20,000 for a convex method.
        tol: The change to come, or SBL's sampling error, over the posterior variance (0.05; 0.1),
            or the duality gap over the objective (1e-4; 0.05 without ``lam``), at which to stop.
            0 runs ``max_iter`` steps.
        damping: For message passing, a fixed weight on the old value; by default it adapts.
        variant: ``"textbook"`` gives the convex methods a fixed step and no continuation.
        out: An earlier result of the same shape and type, to be overwritten and returned.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on this thread while the work runs.

    Warns:
        StatusWarning: Once, if some signals failed. The others are unaffected.
    """
    operator = A if isinstance(A, Operator) else Operator(A)
    native, signal_shape = operator._with_basis(basis)
    y = operator._measurements(y)
    batch = y.shape[:-1]
    settings = (method, pooled, lam, variant, damping, max_iter, tol, joint)
    if prior is None and bounds is None and likelihood is None and settings == _DEFAULTS:
        options = _default_options()
    else:
        options = _options(
            None if prior is None else native_prior(prior, signal_shape),
            native_likelihood(likelihood),
            bounds,
            *settings,
        )
    if noise is not None:
        noise = as_real_array("noise", noise)
        if operator._measurement_parts > 1:
            noise = np.asarray(noise / operator._measurement_parts)
        noise = noise if noise.ndim == 0 else _for_each_signal("noise", noise, batch, ()).ravel()
    if x0 is not None:
        x0 = flattened(as_array("x0", x0), signal_shape).copy()
        x0 = x0 if x0.ndim <= 1 else _for_each_signal("x0", x0, batch, x0.shape[-1:])

    single = operator._single and y.dtype in SINGLE
    dtype = _DTYPES[single][native.is_complex or y.dtype.kind == "c"]
    result = _new_or_reused(out, single, (*batch, *signal_shape), dtype, batch)
    failures = result._native.fill(
        y, noise, x0, native, options, thread_limit(threads, progress), progress
    )
    result.x = result._native.field("x").view(dtype).reshape(*batch, *signal_shape)
    result._given_prior, result._shared_prior = prior, pooled or len(batch) <= bool(joint)
    result._joint, result._measurement_parts = bool(joint), operator._measurement_parts
    if failures:
        warn_of_failures(result.status)
    return result


_DEFAULTS = ("auto", False, None, "adaptive", None, None, None, False)
_DTYPES = tuple(tuple(map(np.dtype, pair)) for pair in (("f8", "c16"), ("f4", "c8")))


def _options(
    prior: object,
    quantiser: _core.Quantiser | None,
    bounds: Bounds,
    method: str,
    pooled: bool,
    lam: object,
    variant: str,
    damping: object,
    max_iter: object,
    tol: object,
    joint: bool,
) -> _core.RecoverOptions:
    if variant not in ("adaptive", "textbook"):
        raise ValueError(f"variant is {variant!r}; it must be 'adaptive' or 'textbook'")
    return _core.RecoverOptions(
        as_choice("method", method, _core.RecoverMethod),
        prior,
        quantiser,
        bool(pooled),
        None if lam is None else as_number("lam", lam),
        variant == "textbook",
        None if damping is None else as_number("damping", damping),
        None if max_iter is None else as_count("max_iter", max_iter),
        None if tol is None else as_number("tol", tol),
        bool(joint),
        as_interval(bounds),
    )


@functools.cache
def _default_options() -> _core.RecoverOptions:
    return _options(None, None, None, *_DEFAULTS)


def _for_each_signal(
    name: str, values: NDArray[Any], batch: tuple[int, ...], own: tuple[int, ...]
) -> NDArray[Any]:
    try:
        return np.broadcast_to(values, batch + own)
    except ValueError:
        raise ValueError(
            f"{name} has shape {values.shape}; it must broadcast to {batch + own}"
        ) from None


def _new_or_reused(
    out: Recovery | None,
    single: bool,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    batch: tuple[int, ...],
) -> Recovery:
    if out is None:
        out = Recovery()
        out._native, out._batch = _core.Recovery32() if single else _core.Recovery64(), batch
    elif not isinstance(out, Recovery) or not hasattr(out, "_native"):
        raise TypeError(f"out is a {type(out).__name__}; it must be an earlier result of recover")
    elif (out.x.shape, out.x.dtype, out._batch) != (shape, dtype, batch):
        raise ValueError(f"out.x is {out.x.dtype} {out.x.shape}; this call needs {dtype} {shape}")
    else:
        out._forget()
    return out


def state_evolution(
    rate: float,
    prior: Prior,
    snr_db: float,
    *,
    method: Literal["amp", "vamp"] = "vamp",
    iterations: int = 30,
    likelihood: Quantised | Literal["gaussian", "one-bit"] | None = None,
    is_complex: bool = False,
    singular_values: ArrayLike = (),
) -> NDArray[np.float64]:
    """Predict the NMSE in dB after each iteration, for a large problem with known prior and noise.

    Args:
        rate: M / N.
        prior: A distribution that all elements share.
        snr_db: ``E|Ax|^2 / E|w|^2``.
        method: The solver.
        iterations: The length of the result.
        likelihood: As for `recover`. Thresholds refer to an A whose columns have unit norm.
        is_complex: Whether x and A are complex.
        singular_values: Of A, for VAMP; by default its entries are independent.
    """
    errors = _core.state_evolution(
        as_number("rate", rate),
        native_prior(prior),
        as_number("snr_db", snr_db),
        bool(is_complex),
        native_likelihood(likelihood),
        as_real_array("singular_values", singular_values).ravel().tolist(),
        as_choice("method", method, _core.RecoverMethod),
        as_count("iterations", iterations),
    )
    return 10 * np.log10(np.maximum(errors, 1e-300))
