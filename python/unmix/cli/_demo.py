"""``unmix demo``: each job on data that comes with the package."""

from pathlib import Path
from typing import Annotated

import typer

from .._core import instruction_set
from ..io import check_output
from ._console import Force, Threads, print_table

app = typer.Typer(help="Run a demonstration; by default, a coded link.", rich_markup_mode=None)

Plot = Annotated[
    Path | None, typer.Option("--output", "-o", help="The plot; by default a new file here.")
]


@app.callback(invoke_without_command=True)
def _default(
    context: typer.Context, output: Plot = None, force: Force = False, threads: Threads = None
) -> None:
    if context.invoked_subcommand is None:
        detect(output, force, threads)


@app.command()
def detect(output: Plot = None, force: Force = False, threads: Threads = None) -> None:
    """Draw the block error rates of LMMSE, EP and auto on 3GPP channels."""
    from ..demo import detection
    from ..plot import error_rate_curves

    path = _plot_path(output, "detect", force)
    print(
        f"5G NR LDPC code, {detection.K} bits in {detection.N}, on 3GPP TR 38.901 channels; "
        f"{instruction_set()}"
    )
    links = detection.run(threads)
    for title, curves in links.items():
        print(f"\n{title}")
        rows = [
            (name, f"{curve.snr_at_target():.1f}", f"{curve.blocks_a_second:,.0f}")
            for name, curve in curves.items()
        ]
        print_table(("receiver", f"dB for {detection.TARGET_BLER:.0%} lost", "blocks/s"), rows)
    error_rate_curves(
        path,
        {
            title: {name: (curve.snr_db, curve.bler) for name, curve in curves.items()}
            for title, curves in links.items()
        },
    )
    print()
    print(f"Saved {path}")


@app.command()
def recover(output: Plot = None, force: Force = False, threads: Threads = None) -> None:
    """Recover sparse signals from half as many measurements, with nothing tuned."""
    from ..demo import recovery
    from ..plot import sparse_recovery

    path = _plot_path(output, "recover", force)
    study = recovery.run(threads)
    print("250 measurements of 500 unknowns, 10% of them non-zero, at 40 dB\n")
    rows = [
        (name, f"{trial.nmse_db:.1f}", f"{trial.speed:,.0f}")
        for name, trial in study.trials.items()
    ]
    print_table(("method", "NMSE (dB)", "signals/s"), rows)
    print(f"\nState evolution predicts {study.predicted_db:.1f} dB.")
    sparse_recovery(
        path, study.truth, {name: trial.estimate for name, trial in study.trials.items()}
    )
    print(f"Saved {path}")


@app.command()
def unfold(output: Plot = None, force: Force = False, threads: Threads = None) -> None:
    """Train each kind of unfolded network on the standard sparse problem."""
    from ..demo import unfolding
    from ..plot import curves

    path = _plot_path(output, "unfold", force)
    print(f"{unfolding.LAYERS} layers; 250 measurements of 500 unknowns, 10% non-zero, at 40 dB\n")
    trials = unfolding.run(threads)
    rows = [
        (name, f"{each.nmse_db:.1f}", f"{each.seconds:.1f}", f"{each.speed:,.0f}")
        for name, each in trials.items()
    ]
    print_table(("network", "NMSE (dB)", "training (s)", "signals/s"), rows)
    curves(path, {name: each.losses for name, each in trials.items()}, "Step", "NMSE (dB)")
    print(f"Saved {path}")


@app.command()
def separate(output: Plot = None, force: Force = False, threads: Threads = None) -> None:
    """Separate four mixed waveforms, then two voices in a room, without knowing the mixing."""
    from ..demo import room, separation
    from ..plot import signals

    path = _plot_path(output, "separate", force)
    study = separation.run(threads)
    rows = [(name, f"{sir:.1f}") for name, sir in zip(separation.NAMES, study.sir_db, strict=True)]
    print_table(("source", "signal to interference (dB)"), rows)
    print(f"\n5,000 samples took {study.seconds * 1e3:.1f} ms.\n")
    voices = room.run(threads)
    rows = [(name, f"{sir:.1f}") for name, sir in voices.sir_db.items()]
    print_table(("two voices in a room", "signal to interference (dB)"), rows)
    signals(path, [study.signals, voices.signals])
    print(f"\n{room.SECONDS} s of sound took {voices.seconds * 1e3:.0f} ms. Saved {path}")


@app.command()
def cluster(output: Plot = None, force: Force = False, threads: Threads = None) -> None:
    """Find clusters without being told how many there are."""
    from .. import _variational
    from ..demo import clustering
    from ..plot import clusters

    path = _plot_path(output, "cluster", force)
    points = clustering.draw_points()
    limits = {"3": 3, "5": 5, "none": None}
    fits = {
        name: _variational.cluster(points, n_components=limit, threads=threads)
        for name, limit in limits.items()
    }
    print(f"{len(points):,} points from {clustering.CLUSTERS} Gaussians\n")
    print_table(
        ("limit", "clusters found", "ELBO"),
        [(name, str(fit["n_clusters"]), f"{fit['elbo'][-1]:.1f}") for name, fit in fits.items()],
    )
    clusters(
        path, points, _variational.responsibilities(fits["none"], points).argmax(axis=1), ["x", "y"]
    )
    print(f"Saved {path}")


def _plot_path(output: Path | None, job: str, force: bool) -> Path:
    if output is not None:
        check_output(output, (".png", ".pdf", ".svg"), force=force)
        return output
    path, copy = Path(f"unmix-{job}.png"), 1
    while path.exists() and not force:
        copy += 1
        path = Path(f"unmix-{job}-{copy}.png")
    return path
