"""``unmix encode`` and ``unmix decode``."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer
from numpy.typing import NDArray

from .._constellation import constellation
from .._ldpc import LDPC
from ..io import ARRAY_OUTPUTS, check_output
from ._batch_layout import (
    Batch,
    BatchOption,
    arrange_vectors,
    infer_batch,
    to_batch_first,
    write_in_layout,
)
from ._console import Force, Json, Quiet, Threads, finish, progress_bar
from ._inputs import Inputs

Sizes = Annotated[str, typer.Option("--code", metavar="K,N", help="K bits are sent in N.")]
Modulation = Annotated[
    str, typer.Option("--modulation", "-m", help="It sets the bit interleaver; BPSK has none.")
]
BaseGraph = Annotated[int | None, typer.Option(help="1 or 2; by default as the standard chooses.")]
Version = Annotated[int, typer.Option("--rv", help="The redundancy version, 0 to 3.")]


def read_code(sizes: str, modulation: str, **options: Any) -> LDPC:
    numbers = [each.strip() for each in sizes.split(",")]
    if len(numbers) != 2 or not all(map(str.isdecimal, numbers)):
        raise ValueError(f"--code is {sizes!r}; it must be K,N, such as 1024,2048")
    k, n = map(int, numbers)
    return LDPC(k, n, constellation(modulation).bits_per_symbol, **options)


def encode(
    bits: Annotated[str, typer.Argument(help="Messages [..., K], as FILE or FILE:NAME.")],
    sizes: Sizes,
    output: Annotated[Path, typer.Option("--output", "-o", help=".npy, .npz, .mat or .csv.")],
    modulation: Modulation = "bpsk",
    base_graph: BaseGraph = None,
    version: Version = 0,
    batch: BatchOption = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Encode with the 5G NR LDPC code.

    \b
    Example:
      unmix encode bits.npy --code 1024,2048 -m 16qam -o codewords.npy
    """
    code = read_code(sizes, modulation, base_graph=base_graph, redundancy_version=version)
    inputs = Inputs(bits, "bits", threads=threads)
    check_output(output, ARRAY_OUTPUTS, inputs=inputs.paths, force=force)
    layout, messages = arrange_vectors(inputs, "bits", code.k, batch)
    codewords = code.encode(messages, threads=threads)
    write_in_layout(output, {"codewords": codewords}, messages.ndim - 1, layout, threads)
    finish(_summary(inputs, code, messages.size // code.k, output), None, as_json, quiet)


def decode(
    llr: Annotated[
        str, typer.Argument(help="ln P(1)/P(0): [..., N], a list, or [..., streams, bits].")
    ],
    sizes: Sizes,
    modulation: Modulation = "bpsk",
    base_graph: BaseGraph = None,
    version: Version = 0,
    iterations: Annotated[int, typer.Option(help="The most passes over the checks.")] = 20,
    llr_step: Annotated[
        float | None, typer.Option(help="What a count of int8 is worth; by default estimated.")
    ] = None,
    batch: BatchOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help=".npz or .mat for all results, .npy or .csv for the bits."
        ),
    ] = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Decode the 5G NR LDPC code.

    \b
    Example:
      unmix decode llr.npy --code 1024,2048 -m 16qam -o bits.npy
    """
    code = read_code(sizes, modulation, base_graph=base_graph, redundancy_version=version)
    inputs = Inputs(llr, "llr", threads=threads)
    if output is not None:
        check_output(output, ARRAY_OUTPUTS, inputs=inputs.paths, force=force)
    layout, values = _blocks(inputs, code, batch)
    keeps_all = output is not None and output.suffix.lower() in (".npz", ".mat")
    names = ("bits", "llr", "extrinsic", "iterations", "status") if keeps_all else ("bits",)
    start = time.perf_counter()
    with progress_bar("Decoding", quiet) as progress:
        result = code.decode(
            values, iterations, llr_step=llr_step, outputs=names, threads=threads, progress=progress
        )
    seconds = time.perf_counter() - start
    if output is not None:
        arrays = {name: getattr(result, name) for name in names}
        write_in_layout(output, arrays, result.status.ndim, layout, threads)
    summary = _summary(inputs, code, result.status.size, output) | {"seconds": seconds}
    finish(summary, result.status, as_json, quiet)


def _blocks(inputs: Inputs, code: LDPC, batch: Batch | None) -> tuple[Batch, NDArray[Any]]:
    """The layout, and the LLRs as ``[..., n]``. In a detection or a list, codewords follow on."""
    values = inputs.arrays["llr"]
    is_whole = values.size % code.n == 0

    def is_detection(layout: Batch) -> bool:
        streams, bits = to_batch_first(values, 2, layout).shape[-2:]
        return bool(streams != code.n and bits == code.bits_per_symbol)

    if values.ndim >= 3 and is_whole:
        layout = batch or (
            infer_batch(inputs.arrays, is_detection) if inputs.only_matrices else Batch.first
        )
        if is_detection(layout):
            return layout, to_batch_first(values, 2, layout).reshape(-1, code.n)
    if values.size > code.n and values.size in values.shape and is_whole:
        return batch or Batch.first, values.reshape(-1, code.n)
    layout, blocks = arrange_vectors(inputs, "llr", code.n, batch)
    if blocks.shape[-1:] != (code.n,):
        raise ValueError(
            f"llr has shape {values.shape}; it must be [..., {code.n}], a list, or "
            "[..., streams, bits] for the modulation that -m names, in whole codewords"
        )
    return layout, blocks


def _summary(inputs: Inputs, code: LDPC, blocks: int, output: Path | None) -> dict[str, Any]:
    return {
        "inputs": inputs.sources,
        "left_out": inputs.left_out,
        "code": code.settings(),
        "blocks": blocks,
        "output": None if output is None else str(output),
    }
