"""``unmix detect-block``."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from .._detect_block import detect_block
from ..io import ARRAY_OUTPUTS, check_output, write_arrays
from ._batch_layout import (
    Batch,
    BatchOption,
    from_batch_first,
    infer_batch,
    to_batch_first,
    without_matlab_padding,
)
from ._console import Force, Json, Quiet, Threads, finish, progress_bar
from ._detect import read_modulation
from ._inputs import Inputs


def command(
    y: Annotated[str, typer.Argument(help="Received data [..., T, M], as FILE or FILE:NAME.")],
    modulation: Annotated[str, typer.Option("--modulation", "-m", help="As for detect.")],
    y_pilots: Annotated[str | None, typer.Argument(help="Received pilots [..., P, M].")] = None,
    pilots: Annotated[str | None, typer.Argument(help="Sent pilots [..., P, K].")] = None,
    noise: Annotated[
        str | None, typer.Option(help="Noise variance: a number or FILE; by default learned.")
    ] = None,
    method: Annotated[str, typer.Option(help="The last detection, as for detect.")] = "auto",
    batch: BatchOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help=".npz or .mat for all results, .npy or .csv for the LLRs."
        ),
    ] = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Detect blocks whose channel is known only from pilots.

    An input that you do not give is looked for in the first file, as y_pilots, pilots or noise.
    With the batch last, as in MATLAB, y is [M, T, ...].

    \b
    Example:
      unmix detect-block frames.npz -m 16qam -o llr.npz
    """
    inputs = Inputs(y, "y", threads=threads)
    for source, role in ((y_pilots, "y_pilots"), (pilots, "pilots")):
        if not inputs.add(source, role):
            raise ValueError(f"{inputs.paths[0]} has no {role}; give it as another FILE[:NAME]")
    given = list(inputs.arrays.values())
    level = inputs.arrays["noise"] if inputs.add(noise, "noise", "noise_var") else None
    if level is not None and "noise" in inputs.only_matrices:
        level = without_matlab_padding(level, 0)
    points = read_modulation(modulation, inputs)
    if output is not None:
        check_output(output, ARRAY_OUTPUTS, inputs=inputs.paths, force=force)

    def arranged(layout: Batch) -> list[Any]:
        return [array if layout is Batch.first else array.T for array in given]

    def fits(layout: Batch) -> bool:
        data, heard, sent = (array.shape for array in arranged(layout))
        batches = zip(data[-3::-1], heard[-3::-1], strict=False)
        return (
            data[-1:] == heard[-1:]
            and heard[-2:-1] == sent[-2:-1]
            and all(a == b or 1 in (a, b) for a, b in batches)
        )

    layout = batch or (infer_batch(inputs.arrays, fits) if inputs.only_matrices else Batch.first)
    options: dict[str, Any] = {
        "modulation": points,
        "noise": None
        if level is None
        else to_batch_first(level.squeeze() if level.size == 1 else level, 0, layout),
        "method": method,
        "threads": threads,
    }
    start = time.perf_counter()
    with progress_bar("Detecting", quiet) as progress:
        result = detect_block(*arranged(layout), **options, progress=progress)
    summary = {
        "inputs": inputs.sources,
        "left_out": inputs.left_out,
        "blocks": result.noise.size,
        "problems": result.status.size,
        "seconds": time.perf_counter() - start,
    }
    if output is not None:
        axes = dict.fromkeys(
            ("llr", "bits", "symbols", "mean", "var", "status"), result.status.ndim
        ) | dict.fromkeys(("h", "noise"), result.noise.ndim)
        write_arrays(
            output,
            {
                name: from_batch_first(getattr(result, name), count, layout)
                for name, count in axes.items()
            },
            threads,
        )
        summary["output"] = str(output)
    finish(summary, result.status, as_json, quiet)
