"""The picture by which a person chooses the components to drop."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from . import from_0_to_1, save

MOST_COMPONENTS = 256
_ROWS = 22
_MAP_PIXELS = 64
_RANGE_DB = 50


@dataclass
class Components:
    labels: Sequence[str]
    traces: NDArray[Any]
    """``[samples, components]``: a stretch of each."""
    frequencies: NDArray[Any]
    spectra: NDArray[Any]
    """``[components, frequencies]``: the power."""
    rate: float | None
    mixing: NDArray[Any]
    positions: NDArray[Any] | None
    """``[channels, 2]``, within the unit circle, or NaN."""


def components(path: Path, shown: Components) -> None:
    """A row for each component, with its scalp map, its spectrum and its trace.

    A column of rows shares three axes, since an axis for each would take many seconds to draw.
    """
    count = min(len(shown.labels), MOST_COMPONENTS)
    banks = -(-count // _ROWS)
    rows = -(-count // banks)
    maps = (
        None if shown.positions is None else _scalp_maps(shown.positions, shown.mixing[:, :count])
    )
    width, height = 8.6 * banks, 0.9 * rows + 0.7
    figure = Figure(figsize=(width, height))
    for bank, first in enumerate(range(0, count, rows)):
        own = slice(first, min(first + rows, count))
        size = own.stop - first
        spans = [(1.9, 1.9), (4.1, 4.3)] if maps is not None else [(0.8, 2.4), (3.5, 4.9)]
        spectrum, trace, *head = (
            figure.add_axes(
                (
                    (8.6 * bank + left) / width,
                    1 - (0.1 + 0.9 * size) / height,
                    extent / width,
                    0.9 * size / height,
                ),
                yticks=[],
            )
            for left, extent in spans + [(0.8, 0.9)] * (maps is not None)
        )
        _draw_spectra(spectrum, shown, own)
        _draw_traces(trace, shown, own)
        if maps is not None and shown.positions is not None:
            _draw_maps(head[0], maps[own], shown.positions)
        leftmost = (*head, spectrum)[0]
        leftmost.set_yticks(range(size), shown.labels[own], fontsize=9, parse_math=False)
        leftmost.tick_params(axis="y", length=0)
    save(figure, path, dpi=100)


def _stack(axes: Axes, x: NDArray[Any], curves: NDArray[Any], label: str) -> None:
    """Curves from 0 to 1, one below another."""
    lines = [np.c_[x, row + 0.45 - 0.9 * curve] for row, curve in enumerate(curves)]
    axes.add_collection(LineCollection(lines, linewidths=0.6))
    axes.hlines(np.arange(len(curves)) + 0.5, x[0], x[-1], colors="0.85", linewidths=0.5)
    axes.set(xlim=(x[0], x[-1]), ylim=(len(curves) - 0.5, -0.5), xlabel=label)


def _draw_spectra(axes: Axes, shown: Components, own: slice) -> None:
    level = 10 * np.log10(shown.spectra[own] + 1e-300)
    heights = np.clip(1 + (level - level.max(axis=1, keepdims=True)) / _RANGE_DB, 0, 1)
    unit = "Hz" if shown.rate else "Cycles a sample"
    _stack(axes, shown.frequencies, heights, f"{unit}; {_RANGE_DB} dB a row")


def _draw_traces(axes: Axes, shown: Components, own: slice) -> None:
    traces = shown.traces[:, own].T
    times = np.arange(traces.shape[1]) / (shown.rate or 1)
    if (step := traces.shape[1] // 1000) > 2:  # The extremes in each pixel draw the same line
        groups = traces[:, : traces.shape[1] // step * step].reshape(len(traces), -1, step)
        traces = np.stack([groups.min(axis=2), groups.max(axis=2)], axis=2).reshape(len(traces), -1)
        times = times[::step][: groups.shape[1]].repeat(2)
    _stack(axes, times, from_0_to_1(traces.T).T, "Seconds" if shown.rate else "Samples")


def _scalp_maps(positions: NDArray[Any], mixing: NDArray[Any]) -> NDArray[Any]:
    """``[components, pixels, pixels]``, from -1 to 1 and with NaN outside the head."""
    from scipy.interpolate import RBFInterpolator

    known = np.isfinite(positions[:, 0])
    weights = mixing[known] / np.maximum(abs(mixing[known]).max(axis=0), 1e-300)
    side = np.linspace(-1.2, 1.2, _MAP_PIXELS)
    x, y = np.meshgrid(side, -side)
    spline = RBFInterpolator(positions[known], weights, kernel="linear", smoothing=1e-6)
    maps: NDArray[Any] = spline(np.c_[x.ravel(), y.ravel()]).T.reshape(-1, *x.shape)
    return np.where(np.hypot(x, y) < 1.05, maps, np.nan)


def _draw_maps(axes: Axes, maps: NDArray[Any], positions: NDArray[Any]) -> None:
    extent = (-0.5, 0.5, len(maps) - 0.5, -0.5)
    axes.imshow(np.vstack(list(maps)), cmap="RdBu_r", vmin=-1, vmax=1, extent=extent, aspect="auto")
    turn = np.exp(1j * (np.pi / 2 + np.linspace(0.15, 2 * np.pi - 0.15, 40)))
    outline = np.r_[1.18j, 1.05 * turn, 1.18j] / 2.4
    rows = np.arange(len(maps))
    axes.plot(outline.real, rows - outline.imag[:, None], color="black", lw=0.6)
    x, y = positions.T / 2.4
    axes.plot(np.tile(x, len(maps)), (rows[:, None] - y).ravel(), ",", color="black")
    axes.set(xticks=[], xlim=extent[:2], ylim=extent[2:], frame_on=False)
