"""Fitting for ``unmix separate``: which samples it sees, and which model it takes."""

import dataclasses
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._separate import DELAYED, STEADY, separate, separate_convolutive, why_not_separated
from ..io import AUDIO, Recording
from ._ica_model import Filters, IcaModel, Matrices


@dataclasses.dataclass
class Fit:
    model: IcaModel
    summary: dict[str, Any] = dataclasses.field(default_factory=dict)
    failure: str | None = None
    """Why the user must not take it as it is."""


def as_fitted(table: NDArray[Any], recording: Recording, highpass: float | None) -> NDArray[Any]:
    """The channels as a fit sees them: filtered, and with NaN where they are annotated as bad."""
    if recording.annotations and (bad := recording.is_bad()).any():
        if bad.all():
            raise ValueError("the whole recording is annotated as bad")
        table = np.where(bad[:, None], np.nan, table)
    return table if highpass is None else _highpassed(table, highpass, recording)


def _highpassed(table: NDArray[Any], cutoff: float, recording: Recording) -> NDArray[Any]:
    """Each run of good samples is filtered alone, so that nothing rings in from a bad one, or
    from before a pause."""
    import scipy.signal

    rate = recording.rate
    if rate is None or not 0 < cutoff < rate / 2:
        raise ValueError(
            "--highpass needs --rate"
            if rate is None
            else f"--highpass must be between 0 and {rate / 2:g} Hz"
        )
    sections = scipy.signal.butter(4, cutoff, "highpass", fs=rate, output="sos")
    filtered = np.full_like(table, np.nan)
    good = ~np.isnan(table).any(axis=1)
    edges = sorted({0, len(table), *recording.restarts, *(1 + np.flatnonzero(np.diff(good)))})
    for first, end in (run for run in itertools.pairwise(edges) if good[run[0]]):
        padding = min(15, end - first - 1)
        filtered[first:end] = scipy.signal.sosfiltfilt(
            sections, table[first:end], 0, padlen=padding
        )
    return filtered


def fit(
    table: NDArray[Any],
    recording: Recording,
    used: list[int],
    convolutive: bool | None,
    **options: Any,
) -> Fit:
    """An instantaneous fit, unless it shows that audio was recorded in a room."""
    names = [recording.names[index] for index in used]
    if convolutive:
        return _fit_room(table, names, recording.rate, "convolutive", options)
    types = [recording.types[index] for index in used] if recording.types else ()
    found = separate(table, channel_types=types, **options)
    is_audio = all(path.suffix.lower() in AUDIO for path in recording.paths)
    if convolutive is None and is_audio and len(used) <= 8:
        # Delays show between components, so the search for them needs all of those.
        is_cut = options["n_components"] is not None
        whole = separate(table, threads=options["threads"]) if is_cut else found
        if whole["lagged_coherence"].max() > DELAYED:
            reason = "convolutive, since the microphones hear the sources with delays or echoes"
            count = len(found["unmixing"]) if is_cut else None
            return _fit_room(
                table, names, recording.rate, reason, options | {"n_components": count}
            )

    summary = {
        "model": "instantaneous",
        "iterations": found["iterations"],
        "converged": found["converged"],
        "separated": found["separated"],
        "not_identifiable": np.flatnonzero(~found["identifiable"]).tolist(),
        "glitch_samples": len(found["glitches"]) or None,
        "missing_or_bad_samples": len(table) - found["samples"] - len(found["glitches"]) or None,
    }
    failure = (
        None
        if found["separated"]
        else why_not_separated(found["lagged_coherence"], "--convolutive")
    )
    return Fit(Matrices(names, found["mixing"], found["mean"], found["unmixing"]), summary, failure)


def _fit_room(
    table: NDArray[Any], names: list[str], rate: float | None, reason: str, options: dict[str, Any]
) -> Fit:
    filters, levels, separated = separate_convolutive(
        table, n_components=options["n_components"], threads=options["threads"]
    )
    summary = {"model": reason, "frame": filters.shape[-1], "separated": separated}
    return Fit(
        Filters(names, levels, filters, np.array(rate or 0)), summary, None if separated else STEADY
    )
