"""``unmix detect``."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from .._constellation import Constellation
from .._detect import Detection, Modulation, detect
from ..io import ARRAY_OUTPUTS, IQ, ArrayFile, check_output
from ._batch_layout import (
    Batch,
    BatchOption,
    from_batch_first,
    infer_batch,
    to_batch_first,
    without_matlab_padding,
    write_in_layout,
)
from ._console import Force, Json, Quiet, Threads, finish, progress_bar
from ._inputs import Inputs

_OWN_AXES = {
    "y": 1,
    "h": 2,
    "noise": 0,
    "noise_diag": 1,
    "noise_cov": 2,
    "h_error": 2,
    "prior_llr": 2,
}
_PREVIEW_PROBLEMS = 4


def command(
    y: Annotated[str, typer.Argument(help="Received vectors [..., M], as FILE or FILE:NAME.")],
    modulation: Annotated[
        str,
        typer.Option(
            "--modulation",
            "-m",
            help="A name such as 16qam, names for each stream such as qpsk,64qam, "
            "or a FILE of points.",
        ),
    ],
    h: Annotated[str | None, typer.Argument(help="Channels [..., M, K].")] = None,
    noise: Annotated[str | None, typer.Option(help="Noise variance: a number or FILE.")] = None,
    noise_diag: Annotated[
        str | None, typer.Option(help="FILE of a variance for each antenna [..., M].")
    ] = None,
    noise_cov: Annotated[str | None, typer.Option(help="FILE of covariances [..., M, M].")] = None,
    h_error: Annotated[str | None, typer.Option(help="Variance of the error in h.")] = None,
    prior_llr: Annotated[str | None, typer.Option(help="FILE of bit priors [..., K, q].")] = None,
    method: Annotated[str, typer.Option(help="auto, ep, kbest, amp, lmmse, zf or ml.")] = "auto",
    iterations: Annotated[int | None, typer.Option(help="For EP and AMP.")] = None,
    damping: Annotated[float | None, typer.Option(help="The weight on the old value.")] = None,
    paths: Annotated[int | None, typer.Option(help="For K-best.")] = None,
    effort: Annotated[int | None, typer.Option(help="The most paths that auto may keep.")] = None,
    demap: Annotated[str, typer.Option(help="app or maxlog.")] = "app",
    llr_step: Annotated[
        float | None, typer.Option(help="Write int8 LLRs, in steps of this.")
    ] = None,
    variant: Annotated[str, typer.Option(help="EP's form: calibrated or textbook.")] = "calibrated",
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
    """Detect MIMO symbols and write their bit LLRs, ln P(1)/P(0).

    An input that you do not give is looked for in the first file,
    as h, noise (or noise_var), noise_diag, noise_cov, h_error or prior_llr.

    \b
    Examples:
      unmix detect link.mat -m 16qam -o llr.mat
      unmix detect rx.npy channels.npz:H --noise 0.05 -m 64qam -o llr.npy
    """
    inputs = _gather(
        y,
        h,
        {"noise": noise, "noise_diag": noise_diag, "noise_cov": noise_cov},
        h_error,
        prior_llr,
        threads,
    )
    points = read_modulation(modulation, inputs)
    if output is not None:
        check_output(output, ARRAY_OUTPUTS, inputs=inputs.paths, force=force)
    layout, arrays = _arrange(inputs, batch)
    only_llr = output is not None and output.suffix.lower() not in (".npz", ".mat")
    options: dict[str, Any] = {"noise": None, "method": method, "demap": demap, "variant": variant}

    start = time.perf_counter()
    with progress_bar("Detecting", quiet) as progress:
        result = detect(
            **(options | arrays),
            modulation=points,
            iterations=iterations,
            damping=damping,
            paths=paths,
            effort=effort,
            llr_step=llr_step,
            outputs="llr" if only_llr else None,
            threads=threads,
            progress=progress,
        )
    summary = {
        "inputs": inputs.sources,
        "left_out": inputs.left_out,
        "problems": result.status.size,
        "antennas": arrays["h"].shape[-2],
        "streams": arrays["h"].shape[-1],
        "batch": layout.value,
        "seconds": time.perf_counter() - start,
    }
    if output is None:
        first_bits = result.bits.reshape(-1, *result.bits.shape[-2:])[:_PREVIEW_PROBLEMS]
        words = (" ".join("".join(map(str, symbol)) for symbol in bits) for bits in first_bits)
        summary["first_bits"] = " | ".join(words)
    else:
        held = {
            name: getattr(result, name) for name in Detection.__slots__ if hasattr(result, name)
        }
        write_in_layout(output, held, result.status.ndim, layout, threads)
        summary["output"] = str(output)
    finish(summary, result.status, as_json, quiet)


def _gather(
    y: str,
    h: str | None,
    noises: dict[str, str | None],
    h_error: str | None,
    prior_llr: str | None,
    threads: int | None,
) -> Inputs:
    inputs = Inputs(y, "y", threads=threads)
    if not inputs.add(h, "h"):
        raise ValueError(f"{inputs.paths[0]} has no channel h; give it as a second FILE[:NAME]")
    named = {role: source for role, source in noises.items() if source is not None}
    for role, source in (named or noises).items():
        inputs.add(source, role, *(["noise_var"] if role == "noise" else []))
    if not inputs.arrays.keys() & noises.keys():
        raise ValueError(
            f"{inputs.paths[0]} has no noise variance; give --noise, --noise-diag or --noise-cov"
        )
    inputs.add(h_error, "h_error")
    inputs.add(prior_llr, "prior_llr")
    return inputs


def read_modulation(text: str, inputs: Inputs) -> Modulation:
    if "." not in text:
        return text.split(",")
    file = ArrayFile(text)
    inputs.paths.append(file.path)
    return Constellation(np.squeeze(file.load(file.pick("points"))))


def _arrange(inputs: Inputs, batch: Batch | None) -> tuple[Batch, dict[str, Any]]:
    arrays = dict(inputs.arrays)
    for role in inputs.only_matrices:
        is_scalar = role == "h_error" and arrays[role].size == 1
        arrays[role] = without_matlab_padding(arrays[role], 0 if is_scalar else _OWN_AXES[role])

    y, h = arrays["y"], arrays["h"]
    # MATLAB and tables store one list as a row or a column, whichever way the batch lies.
    if (
        "noise_diag" in inputs.only_matrices
        and arrays["noise_diag"].size in arrays["noise_diag"].shape
    ):
        arrays["noise_diag"] = arrays["noise_diag"].ravel()
    antennas = h.shape[-2] if h.ndim >= 2 and batch is not Batch.last else len(np.atleast_1d(h))
    if y.ndim == 1 and inputs.paths[0].suffix.lower() in IQ and antennas and y.size % antennas == 0:
        # A raw capture lists the antennas of each instant.
        arrays["y"] = from_batch_first(y.reshape(-1, antennas), 1, batch or Batch.first)

    def fits(layout: Batch) -> bool:
        y, h = (to_batch_first(arrays[role], _OWN_AXES[role], layout) for role in "yh")
        if y.ndim < 1 or h.ndim < 2 or y.shape[-1] != h.shape[-2]:
            return False
        pairs = zip(y.shape[-2::-1], h.shape[-3::-1], strict=False)
        return all(a == b or 1 in (a, b) for a, b in pairs)

    if batch is None and "y" in inputs.only_matrices:
        batch = infer_batch({role: arrays[role] for role in "yh"}, fits)
    layout = batch or Batch.first
    return layout, {
        role: to_batch_first(array, _OWN_AXES[role], layout) for role, array in arrays.items()
    }
