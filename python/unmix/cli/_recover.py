"""``unmix recover``."""

import enum
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._operators import DCT, Fourier, Hadamard, Operator
from .._priors import Quantised
from .._recover import recover
from .._unfolded import Unfolded
from ..io import ARRAY_OUTPUTS, COLUMN_MAJOR, IMAGES, check_output
from ._batch_layout import BatchOption, arrange_vectors, write_in_layout
from ._console import Force, Json, Quiet, Threads, finish, progress_bar
from ._inputs import Inputs


class Sampled(enum.Enum):
    fourier = "fourier"
    centred_fourier = "centred-fourier"
    dct = "dct"
    hadamard = "hadamard"


def command(
    y: Annotated[str, typer.Argument(help="Measurements [..., M], as FILE or FILE:NAME.")],
    a: Annotated[
        str | None, typer.Argument(help="The matrix [M, N]; with --sampled, the mask.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A trained network, in place of A.")] = None,
    sampled: Annotated[
        Sampled | None, typer.Option(help="y holds this transform of x, where the mask is not 0.")
    ] = None,
    basis: Annotated[str | None, typer.Option(help="dct, or a wavelet such as db4.")] = None,
    method: Annotated[
        str, typer.Option(help="auto, vamp, ep, amp, sbl, ista, fista or twist.")
    ] = "auto",
    noise: Annotated[str | None, typer.Option(help="Noise variance; by default learned.")] = None,
    non_negative: Annotated[bool, typer.Option("--non-negative", help="x is 0 or more.")] = False,
    bounds: Annotated[
        str | None, typer.Option(help="LOWER,UPPER on x, such as 0,1; either may be left out.")
    ] = None,
    joint: Annotated[
        bool, typer.Option("--joint", help="The signals share a support, as snapshots do.")
    ] = False,
    thresholds: Annotated[
        str | None, typer.Option(help="A quantiser's thresholds, such as -1,0,1; 0 for signs.")
    ] = None,
    pooled: Annotated[
        bool, typer.Option("--pooled", help="Learn one prior for all signals.")
    ] = False,
    lam: Annotated[float | None, typer.Option(help="The weight of the l1 norm.")] = None,
    max_iter: Annotated[int | None, typer.Option(help="The most iterations.")] = None,
    tol: Annotated[float | None, typer.Option(help="When to stop.")] = None,
    batch: BatchOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help=".npz or .mat for all results; .npy, .csv or .png for x."
        ),
    ] = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Recover a sparse x from y = Ax + w.

    An input that you do not give is looked for in the first file, as A, mask or noise.

    \b
    Examples:
      unmix recover problem.mat -o x.mat
      unmix recover snapshots.npy steering.npy --joint -o found.npz
      unmix recover y.npy --model net.safetensors -o x.npy
      unmix recover kspace.npy mask.png --sampled fourier --basis db4 -o image.png
    """
    inputs = Inputs(y, "y", "kspace", threads=threads)
    options: dict[str, Any] = {
        "method": method,
        "basis": basis,
        "lam": lam,
        "max_iter": max_iter,
        "tol": tol,
        "pooled": pooled or None,
        "joint": joint or None,
        "bounds": _interval(bounds, non_negative),
    }
    if thresholds is not None:
        options["likelihood"] = Quantised([float(each) for each in thresholds.split(",")])
    options = {name: value for name, value in options.items() if value not in (None, "auto")}
    if model is None:
        solver: Operator | Unfolded = _operator(inputs, a, sampled)
        if inputs.add(noise, "noise", "noise_var"):
            options["noise"] = np.squeeze(inputs.arrays["noise"])
    elif options or a or sampled or noise:
        raise ValueError("--model holds the matrix and the solver; give only y and the output")
    else:
        solver = Unfolded.load(model)
    layout, measured = arrange_vectors(inputs, "y", solver.shape[0], batch)
    if output is not None:
        check_output(output, (*ARRAY_OUTPUTS, ".png"), inputs=inputs.paths, force=force)
        shape = (*measured.shape[:-1], *getattr(solver, "signal_shape", solver.shape[1:]))
        if output.suffix.lower() == ".png" and (len(shape) != 2 or measured.ndim > 1):
            raise ValueError(f"x will have shape {shape}, and a .png file takes one image")

    start = time.perf_counter()
    with progress_bar("Recovering", quiet) as progress:
        used, results = _solve(solver, measured, threads=threads, progress=progress, **options)
    summary = {
        "inputs": inputs.sources,
        "left_out": inputs.left_out,
        "signals": results["status"].size,
        "measurements": solver.shape[0],
        "unknowns": solver.shape[1],
        "method": used,
        "seconds": time.perf_counter() - start,
        "output": None if output is None else str(output),
    }
    if output is not None:
        write_in_layout(output, results, measured.ndim - 1, layout, threads)
    finish(summary, results["status"], as_json, quiet)


def _interval(bounds: str | None, non_negative: bool) -> tuple[float | None, ...] | None:
    if bounds is None:
        return (0, None) if non_negative else None
    if non_negative:
        raise ValueError("give either --bounds or --non-negative")
    try:
        lower, upper = (float(each) if each.strip() else None for each in bounds.split(","))
    except ValueError:
        raise ValueError(f"--bounds is {bounds!r}; it must be LOWER,UPPER, such as 0,1") from None
    return lower, upper


def _solve(
    solver: Operator | Unfolded, y: NDArray[Any], **options: Any
) -> tuple[str, dict[str, NDArray[Any]]]:
    if isinstance(solver, Unfolded):
        x, status = solver._predict(y, **options)
        return f"unfolded {solver.kind}", {"x": x, "status": status}
    result = recover(y, solver, **options)
    names = ("x", "var", "status", "iterations", "noise")
    arrays = {name: np.asarray(getattr(result, name)) for name in names}
    # Every array of a file has the same batch, so signals that share a support each repeat it.
    shared = (
        np.expand_dims(result.active, y.ndim - 2)
        if result.active.ndim < result.x.ndim
        else result.active
    )
    arrays["active"] = np.broadcast_to(shared, result.x.shape)
    return ", ".join(np.unique(result.method)), arrays


def _operator(inputs: Inputs, source: str | None, sampled: Sampled | None) -> Operator:
    role = "A" if sampled is None else "mask"
    if not inputs.add(source, role):
        raise ValueError(f"{inputs.paths[0]} has no {role}; give it as a second FILE[:NAME]")
    if sampled is None:
        if inputs.paths[-1].suffix.lower() in IMAGES:
            raise ValueError(f"{inputs.paths[-1]} is an image; if it is a mask, add --sampled")
        return Operator(inputs.arrays["A"])
    measured = inputs.arrays["y"]
    mask = np.squeeze(inputs.arrays["mask"])
    if len(np.unique(mask[mask != 0])) > 1:
        raise ValueError(
            f"{inputs.sources['mask']} has several levels; a mask has only 0 and one other"
        )
    mask = mask != 0
    if np.squeeze(measured).shape == mask.shape:  # A whole spectrum, with anything in its gaps
        inputs.arrays["y"] = np.squeeze(measured)[mask]
    elif inputs.paths[0].suffix.lower() in COLUMN_MAJOR and mask.ndim > 1:
        raise ValueError(
            f"y has shape {measured.shape}; NumPy lists a mask's entries in another "
            f"order than MATLAB and BART, so save the whole {mask.shape} spectrum"
        )
    if sampled in (Sampled.fourier, Sampled.centred_fourier):
        return Fourier(mask, centred=sampled is Sampled.centred_fourier)
    return (DCT if sampled is Sampled.dct else Hadamard)(mask)
