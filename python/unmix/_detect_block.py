"""Detection when the channel is known only from pilots."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import Progress, as_array, as_optional_array, thread_limit
from ._detect import Detection, Modulation, native_modulation, native_options
from ._status import warn_of_failures


class BlockDetection(Detection):
    """The result of `detect_block`: a `Detection` whose batch is ``[..., T]``, and more."""

    __slots__ = ("h", "noise")

    h: NDArray[np.complexfloating[Any, Any]]
    """``[..., M, K]``: the posterior mean of each block's channel."""
    noise: NDArray[np.float64]
    """``[...]``: each block's noise variance. It and ``h`` are NaN where the pilots failed."""


def detect_block(
    y: ArrayLike,
    y_pilots: ArrayLike,
    pilots: ArrayLike,
    modulation: Modulation,
    *,
    noise: ArrayLike | None = None,
    method: Literal["auto", "ep", "amp", "lmmse", "zf", "ml", "kbest"] = "auto",
    demap: Literal["app", "maxlog"] = "app",
    threads: int | None = None,
    progress: Progress | None = None,
) -> BlockDetection:
    """Estimate each block's channel and noise from its pilots and its data, and detect.

    Leading dimensions broadcast. The results are single precision if ``y`` is.

    Args:
        y: Received data vectors, ``[..., T, M]``. One channel holds for a block.
        y_pilots: Received pilot vectors, ``[..., P, M]``.
        pilots: What was sent for those, ``[..., P, K]``, of rank K.
        modulation: As for `detect`.
        noise: ``E|w|^2``, a scalar or ``[...]``; by default learned for each block.
        method: The last detection, which allows for the error left in the channel.
        demap: As for `detect`.
        threads: The most threads to use; by default, all. No bit of the result depends on it.
        progress: Called with ``(done, total)`` on this thread while the work runs.
    """
    y = as_array("y", y)
    found = _core.detect_block(
        y,
        as_array("y_pilots", y_pilots),
        as_array("pilots", pilots),
        as_optional_array("noise", noise),
        native_modulation(modulation),
        native_options(method, demap),
        thread_limit(threads, progress),
        progress,
    )
    by_bit = found.pop("shape")
    shapes = {"llr": by_bit, "bits": by_bit, "status": by_bit[:-2], "noise": by_bit[:-3]}
    shapes["h"] = (*by_bit[:-3], y.shape[-1], by_bit[-2])
    result = BlockDetection()
    for name, values in found.items():
        setattr(result, name, values.reshape(shapes.get(name, by_bit[:-1])))
    result.extrinsic = result.llr
    if result.status.any():
        warn_of_failures(result.status)
    return result
