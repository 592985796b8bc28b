"""Blind source separation without scikit-learn, which is slow to import, and measures of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import (
    Progress,
    as_array,
    as_choice,
    as_count,
    as_number,
    as_real_array,
    as_seed,
    thread_limit,
)

DELAYED = 0.05
"""A lagged coherence that rules out an instantaneous mixture."""
STEADY = "nothing was separated: the sound never changes in loudness, or the channels are copies"


def separate(
    table: NDArray[Any],
    *,
    n_components: float | None = None,
    channel_types: Sequence[str] = (),
    algorithm: str = "auto",
    whiten: bool = True,
    fun: str | Callable[..., Any] = "logcosh",
    fun_args: Mapping[str, Any] | None = None,
    max_iter: int = 2000,
    tol: float | None = None,
    start: ArrayLike | None = None,
    keeps_order: bool = False,
    random_state: object = None,
    adaptive: bool | None = None,
    differences: bool = False,
    robust: bool | None = None,
    streams: bool = False,
    restarts: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """The fields of the core's result, with matrices in the type of ``table``."""
    keywords = dict(fun_args or {})
    is_share = isinstance(n_components, float | np.floating)

    def own_score(count: int, u: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        score, slope = fun(u.reshape(count, -1), **keywords)  # type: ignore[operator]
        return np.ascontiguousarray(score, float), np.reshape(slope, (count, -1)).mean(1, float)

    found = _core.separate(
        table,
        None if n_components is None or is_share else as_count("n_components", n_components),
        as_choice("algorithm", algorithm, _core.IcaAlgorithm),
        as_choice("fun", "logcosh" if callable(fun) else fun, _core.Contrast),
        1 if callable(fun) else as_number("alpha", keywords.get("alpha", 1)),
        own_score if callable(fun) else None,
        whiten,
        bool(
            differences and table.dtype.kind != "c" and not callable(fun)
            if adaptive is None
            else adaptive
        ),
        bool(differences),
        streams,
        as_count("max_iter", max_iter),
        None if tol is None else as_number("tol", tol),
        None if start is None else np.ascontiguousarray(as_real_array("w_init", start), float),
        keeps_order,
        as_count("restarts", restarts) if restarts else 0,
        as_seed(random_state),
        n_components if is_share else None,
        [channel_types.index(kind) for kind in channel_types],
        None if robust is None else bool(robust),
        thread_limit(threads, progress),
        progress,
    )
    channels = table.shape[1]
    shapes = {
        "mean": (-1,),
        "unmixing": (-1, channels),
        "whitening": (-1, channels),
        "mixing": (channels, -1),
    }
    for name, shape in shapes.items():
        values = found[name] if table.dtype.kind == "c" else found[name].real
        found[name] = values.astype(table.dtype).reshape(shape)
    found["covariance"] = found["covariance"].reshape(channels, channels)
    found["glitches"] = found["glitches"].view(np.int64)
    found["identifiable"] = found["identifiable"].view(bool)
    return found


def why_not_separated(lagged_coherence: NDArray[Any], convolutive_name: str) -> str:
    """What to tell the user of a fit that separated nothing."""
    if np.median(lagged_coherence) > DELAYED:
        return (
            "nothing was separated: the channels hear the sources with different delays or echoes, "
            f"which no matrix undoes. For microphones, use {convolutive_name}"
        )
    return (
        "nothing was separated: no component holds up on samples that the fit did not see. The "
        "sources are too near Gaussian, or active for too short a time"
    )


def separate_convolutive(
    table: NDArray[Any],
    *,
    n_components: int | None = None,
    frame: int | None = None,
    n_iter: int = 20,
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64], bool]:
    """The filters, the sources' levels, and whether any were separated."""
    filters, levels, separated = _core.separate_convolutive(
        table,
        None if n_components is None else as_count("n_components", n_components),
        None if frame is None else as_count("frame", frame),
        as_count("n_iter", n_iter),
        thread_limit(threads, progress),
        progress,
    )
    microphones = table.shape[1]
    levels = levels.reshape(microphones, -1)
    return filters.reshape(*levels.shape, microphones, -1), levels, separated


def apply_filters(filters: NDArray[Any], table: NDArray[Any], threads: int | None) -> NDArray[Any]:
    """``[samples, outputs]``, in the type of ``table``, through ``[outputs, inputs, taps]``."""
    filtered = _core.apply_filters(filters, table, thread_limit(threads, None))
    return filtered.reshape(-1, len(filters)).astype(table.dtype, copy=False)


def performance_index(unmixing: ArrayLike, mixing: ArrayLike) -> float:
    """How far ``unmixing @ mixing`` is from a scaled permutation: 0 is perfect, 1 the worst.

    ``mixing`` is the true matrix, for sources of unit variance.
    """
    return _core.performance_index(as_array("unmixing", unmixing) @ as_array("mixing", mixing))


def signal_to_interference(unmixing: ArrayLike, mixing: ArrayLike) -> NDArray[np.float64]:
    """For each true source, its power over that of the others, in dB, in its best estimate.

    ``mixing`` is the true matrix, for sources of unit variance.
    """
    return _core.signal_to_interference(as_array("unmixing", unmixing) @ as_array("mixing", mixing))
