"""Figures of sweeps, sized for a journal's page, and legible in grey."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..sweep import SweepResult
from . import save

_LABELS = {
    "snr_db": "SNR (dB)",
    "ebno_db": "Eb/N0 (dB)",
    "rate": "Measurements / unknowns",
    "density": "Share of non-zeros",
    "bler": "Block error rate",
    "ber": "Bit error rate",
    "ser": "Symbol error rate",
    "information": "Information (bit / bit)",
    "nmse_db": "NMSE (dB)",
}


def draw(result: SweepResult, path: Path) -> None:
    settings = result.settings
    level = "ebno_db" if "ebno_db" in settings else "snr_db"
    varying = [name for name in ("rate", "density", level) if len(settings.get(name, ())) > 1]
    is_map = varying[:2] == ["rate", "density"]
    measures = ["ber", "ser", "information"] if settings["sweep"] == "detection" else ["nmse_db"]
    if "code" in settings:
        measures = ["bler", "ber"]
    panels: list[Any] = (
        list(itertools.product(settings["methods"], settings["snr_db"])) if is_map else measures
    )
    figure = Figure(figsize=(3.5 * len(panels), 3), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        if isinstance(panel, tuple):
            _phase_transition(figure, axes, result, *panel)
        else:
            _curves(axes, result, varying or [level], panel)
    save(figure, path)


def _curves(axes: Axes, result: SweepResult, varying: list[str], measure: str) -> None:
    *others, along = varying
    markers = itertools.cycle("osd^v<>")
    is_rate = measure in ("bler", "ber", "ser")
    for fixed in itertools.product(*(result.settings[name] for name in others)):
        suffix = "".join(f", {name} {value:g}" for name, value in zip(others, fixed, strict=True))
        for method in result.settings["methods"]:
            rows = [
                row
                for row in result.rows
                if (row["method"], *(row[name] for name in others)) == (method, *fixed)
            ]
            rows = sorted(
                (row for row in rows if row[measure] > 0 or not is_rate), key=lambda row: row[along]
            )
            x, y, low, high = (
                [row[name] for row in rows]
                for name in (along, measure, f"{measure}_low", f"{measure}_high")
            )
            (line,) = axes.plot(
                x, y, marker=next(markers), ms=4, mfc="none", lw=1, label=method + suffix
            )
            axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, lw=0)
        if measure == "nmse_db":
            axes.plot(
                x,
                [row["predicted_db"] for row in rows],
                "k--",
                lw=1,
                label=f"State evolution{suffix}",
            )
    axes.set(xlabel=_LABELS[along], ylabel=_LABELS[measure])
    if is_rate and result.column(measure).any():
        axes.set_yscale("log")
    axes.grid(which="both", alpha=0.3, lw=0.5)
    axes.legend(fontsize="small")


def _phase_transition(
    figure: Figure, axes: Axes, result: SweepResult, method: str, snr_db: float
) -> None:
    rows = {
        (row["rate"], row["density"]): row
        for row in result.rows
        if (row["method"], row["snr_db"]) == (method, snr_db)
    }
    rates, densities = (sorted(set(result.settings[name])) for name in ("rate", "density"))
    success, predicted = (
        np.array([[rows[rate, density][name] for rate in rates] for density in densities])
        for name in ("success", "predicted_db")
    )
    figure.colorbar(
        axes.pcolormesh(rates, densities, success, vmin=0, vmax=1), label="Share recovered"
    )
    if predicted.min() < result.settings["success_db"] < predicted.max():
        axes.contour(
            rates,
            densities,
            predicted,
            [result.settings["success_db"]],
            colors="red",
            linestyles="solid",
        )
        axes.plot([], [], color="red", label="State evolution")
        axes.legend(fontsize="small", loc="upper left")
    axes.set(xlabel=_LABELS["rate"], ylabel=_LABELS["density"], title=f"{method}, {snr_db:g} dB")
