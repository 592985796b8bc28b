"""``unmix train``."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from .._priors import BernoulliGaussian
from .._unfolded import Unfolded
from ..io import check_output
from ._batch_layout import BatchOption, arrange_vectors
from ._console import Force, Json, Quiet, Threads, finish, progress_bar
from ._inputs import Inputs


def command(
    a: Annotated[str, typer.Argument(help="The matrix [M, N], as FILE or FILE:NAME.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model, a .safetensors file.")],
    examples: Annotated[
        str | None, typer.Option(help="FILE of signals [count, N] to train on.")
    ] = None,
    density: Annotated[
        float | None, typer.Option(help="Or draw signals with this share of Gaussian non-zeros.")
    ] = None,
    variance: Annotated[float, typer.Option(help="The variance of those non-zeros.")] = 1,
    snr_db: Annotated[float | None, typer.Option(help="E|Ax|^2 / E|w|^2, in dB.")] = None,
    noise: Annotated[float | None, typer.Option(help="Or the noise variance.")] = None,
    kind: Annotated[str, typer.Option(help="lista, lamp, tista or vamp.")] = "tista",
    layers: Annotated[int, typer.Option(help="The depth.")] = 12,
    two_step: Annotated[
        bool, typer.Option("--two-step", help="Mix in the two iterates before.")
    ] = False,
    untied: Annotated[bool, typer.Option("--untied", help="A matrix for each layer.")] = False,
    layerwise: Annotated[
        bool, typer.Option("--layerwise", help="Add one layer at a time.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Of the training signals and noise.")] = 0,
    batch: BatchOption = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train an unfolded network, for `unmix recover --model`.

    If it is stopped, the same command resumes from OUTPUT.checkpoint.

    \b
    Examples:
      unmix train A.npy --density 0.1 --snr-db 40 --two-step -o net.safetensors
      unmix train A.npy --examples digits.npy --noise 4e-4 --kind vamp -o net.safetensors
    """
    if (examples is None) == (density is None):
        raise ValueError("give either --examples or --density")
    if (snr_db is None) == (noise is None):
        raise ValueError("give either --snr-db or --noise")
    inputs = Inputs(a, "A", threads=threads)
    options: dict[str, Any] = {"kind": kind, "layers": layers, "two_step": two_step}
    network = Unfolded(inputs.arrays["A"], **options, tied=not untied, random_state=seed)
    if density is None:
        inputs.add(examples, "x")
        signals: dict[str, Any] = {"x": arrange_vectors(inputs, "x", network.shape[1], batch)[1]}
    else:
        signals = {"prior": BernoulliGaussian(density, variance)}
    check_output(output, (".safetensors",), inputs=inputs.paths, force=force)
    checkpoint = output.with_name(f"{output.name}.checkpoint")

    start = time.perf_counter()
    with progress_bar("Training", quiet) as progress:
        network.fit(
            **signals,
            snr_db=snr_db,
            noise=noise,
            layerwise=layerwise,
            checkpoint=checkpoint,
            threads=threads,
            progress=progress,
        )
    network.save(output)
    checkpoint.unlink()
    full_depth = network.history[network.history["layers"] == layers]
    summary = {
        "inputs": inputs.sources,
        "left_out": inputs.left_out,
        **options,
        "steps": len(network.history),
        "validation_nmse_db": float(np.nanmin(full_depth["validation_db"])),
        "seconds": time.perf_counter() - start,
        "output": str(output),
    }
    finish(summary, None, as_json, quiet)
