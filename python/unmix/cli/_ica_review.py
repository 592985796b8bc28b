"""What helps a person to choose components: suggestions, and the picture."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io import Recording
from ._sensors import coherence_in_band, head_positions

_LEAST_FRAMES = 32
_MOST_FRAMES = 256
_TRACE_SECONDS = 10
_FOLLOWS = 0.25
"""A coherence as strong as a correlation of a half."""


@dataclass
class Review:
    recording: Recording
    make_sources: Callable[[], NDArray[Any]]
    """Gives ``[samples, components]`` as the fit saw them, with NaN where it did not look."""

    @functools.cached_property
    def _sources(self) -> NDArray[Any]:
        return self.make_sources()

    @functools.cached_property
    def _good(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self._sources[:, 0]))

    @functools.cached_property
    def _frames(self) -> NDArray[np.intp]:
        """``[frames, samples]``: up to two seconds each, spread over the good samples."""
        longest = min(round(2 * (self.recording.rate or 256)), 2048)
        length = min(max(min(longest, len(self._good) // _LEAST_FRAMES), 16), len(self._good))
        count = min(len(self._good) // length, _MOST_FRAMES)
        starts = np.linspace(0, len(self._good) - length, count).astype(int)
        frames: NDArray[np.intp] = self._good[starts[:, None] + np.arange(length)]
        return frames

    @functools.cached_property
    def _frequencies(self) -> NDArray[Any]:
        return np.fft.rfftfreq(self._frames.shape[1], 1 / (self.recording.rate or 1))

    @functools.cached_property
    def _source_spectra(self) -> NDArray[Any]:
        return self._spectra(self._sources)

    def _spectra(self, signals: NDArray[Any]) -> NDArray[Any]:
        frames = np.nan_to_num(np.moveaxis(signals[self._frames].real, 1, -1))
        frames = frames - frames.mean(axis=-1, keepdims=True)
        return np.fft.rfft(frames * np.hanning(frames.shape[-1]))

    def followers(self, artefact: str, channels: list[int]) -> list[int]:
        """The components that follow any of these channels, the closest first."""
        if not channels or self.recording.rate is None or len(self._frames) < _LEAST_FRAMES:
            return []
        watched = (self._spectra(self.recording.values[:, index]) for index in channels)
        shares = np.max(
            [
                coherence_in_band(self._source_spectra, each, self._frequencies, artefact)
                for each in watched
            ],
            axis=0,
        )
        return [int(index) for index in np.argsort(-shares) if shares[index] > _FOLLOWS]

    def draw(
        self, path: Path, used: list[int], mixing: NDArray[Any], suggested: Mapping[str, list[int]]
    ) -> None:
        from ..plot import images
        from ..plot.components import Components, components

        if self.recording.image_shape is not None:
            images(path, self._sources.real, self.recording.image_shape)
            return
        labels = [
            "\n".join(
                [f"IC{index}", *(f"{name}?" for name in suggested if index in suggested[name])]
            )
            for index in range(self._sources.shape[1])
        ]
        rate = self.recording.rate
        shown = Components(
            labels,
            self._sources[self._good[: max(round(_TRACE_SECONDS * (rate or 200)), 200)]].real,
            self._frequencies,
            np.mean(abs(self._source_spectra) ** 2, axis=0),
            rate,
            mixing.real,
            head_positions(self.recording, used),
        )
        components(path, shown)
