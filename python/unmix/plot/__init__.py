"""Figures, drawn without a display and written atomically."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..io import writing


def error_rate_curves(
    path: Path, panels: Mapping[str, Mapping[str, tuple[Sequence[float], Sequence[float]]]]
) -> None:
    """One panel for each title, from each method's SNRs and block error rates."""
    figure = Figure(figsize=(4 * len(panels), 3.6), layout="constrained")
    for index, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), index)
        for name, (snr_db, rates) in curves.items():
            axes.semilogy(snr_db, np.ma.masked_equal(rates, 0), marker="o", ms=4, label=name)
        axes.set(title=title, xlabel="SNR (dB)", ylabel="Block error rate")
        axes.grid(which="both", alpha=0.3)
    figure.legend(handles=axes.lines, loc="outside lower center", ncols=len(axes.lines))
    save(figure, path)


def sparse_recovery(path: Path, truth: NDArray[Any], estimates: Mapping[str, NDArray[Any]]) -> None:
    """A signal, and each method's error on it."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    above.vlines(np.arange(len(truth)), 0, truth)
    above.set(ylabel="x")
    for name, estimate in estimates.items():
        below.plot(estimate - truth, lw=0.8, label=name)
    below.set(xlabel="Element", ylabel="Error")
    below.legend(ncols=len(estimates))
    save(figure, path)


def curves(path: Path, series: Mapping[str, NDArray[Any]], x_label: str, y_label: str) -> None:
    """Each series against its index."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, values in series.items():
        axes.plot(values, lw=0.8, label=name)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend()
    save(figure, path)


def signals(path: Path, rows: Sequence[Mapping[str, NDArray[Any]]]) -> None:
    """Rows of panels, each with the columns of a ``[samples, columns]`` one below another."""
    figure = Figure(figsize=(5 * len(rows[0]), 3 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    panels = (panel for row in rows for panel in row.items())
    for axes, (title, values) in zip(grid.flat, panels, strict=True):
        count = values.shape[1]
        axes.plot(np.arange(count) + 0.45 - 0.9 * from_0_to_1(values), lw=0.5)
        axes.set(title=title, xticks=[], yticks=range(count), ylim=(count - 0.4, -0.6))
    save(figure, path)


def images(path: Path, values: NDArray[Any], shape: tuple[int, ...]) -> None:
    """The columns of ``[pixels, images]``, side by side."""
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.imshow(
        np.hstack([each.reshape(shape) for each in from_0_to_1(values[:, :64]).T]), cmap="gray"
    )
    axes.set(title="Sources", xticks=[], yticks=[])
    save(figure, path)


def from_0_to_1(values: NDArray[Any]) -> NDArray[Any]:
    """Each column, stretched to that range."""
    shifted = values - np.nanmin(values, axis=0)
    scaled: NDArray[Any] = shifted / np.maximum(np.nanmax(shifted, axis=0), 1e-30)
    return scaled


def clusters(path: Path, values: NDArray[Any], labels: NDArray[Any], names: Sequence[str]) -> None:
    """The first two columns, coloured by label; a lone column is drawn against the row."""
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    shown = slice(None, None, 1 + len(values) // 20_000)
    second = values[:, 1] if len(names) > 1 else np.arange(len(values))
    axes.scatter(
        values[shown, 0], second[shown], s=6, c=labels[shown] % 10, cmap="tab10", vmin=0, vmax=9
    )
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1] if len(names) > 1 else "Row", parse_math=False)
    save(figure, path)


def fitted_values(path: Path, observed: NDArray[Any], fitted: NDArray[Any], name: str) -> None:
    """What was observed against what a regression makes of it."""
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.subplots()
    shown = slice(None, None, 1 + len(observed) // 20_000)
    axes.scatter(fitted[shown], observed[shown], s=6)
    axes.axline((fitted[0], fitted[0]), slope=1, color="grey")
    axes.set_xlabel(f"Fitted {name}", parse_math=False)
    axes.set_ylabel(name, parse_math=False)
    save(figure, path)


def save(figure: Figure, path: Path, dpi: int = 200) -> None:
    with writing(path) as stream:
        figure.savefig(stream, dpi=dpi, format=path.suffix[1:].lower())
