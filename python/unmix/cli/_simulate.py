"""``unmix simulate``."""

import contextlib
import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ..io import TABLES, check_output
from ..sweep import DetectionSweep, RecoverySweep, simulate
from ._batch_layout import Batch, BatchOption, to_batch_first
from ._code import BaseGraph, read_code
from ._console import Force, Json, Quiet, Threads, print_table, progress_bar, warn
from ._inputs import Inputs

app = typer.Typer(
    help="Run a Monte-Carlo sweep. If it is stopped, the same command resumes from "
    "OUTPUT.checkpoint.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_AXIS = "A value, a list such as 0,5,10, or FIRST:STEP:LAST."
_MOST_POINTS = 1000
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The table: .csv or .json.")]
Plot = Annotated[Path | None, typer.Option(help="The figure: .pdf, .svg or .png.")]
Methods = Annotated[str, typer.Option(help="A list; all see the same draws.")]
Errors = Annotated[
    int, typer.Option(help="Stop a point at this many wrong trials of every method.")
]
Trials = Annotated[int | None, typer.Option(help="Or at this many trials.")]
Seed = Annotated[int, typer.Option(help="Of the draws.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")]


@app.command()
def detect(
    channel: Annotated[str, typer.Argument(help="ANTENNASxSTREAMS, or a FILE of channels.")],
    modulation: Annotated[str, typer.Option("--modulation", "-m", help="Such as 16qam.")],
    snr_db: Annotated[str | None, typer.Option(help=_AXIS)] = None,
    ebno_db: Annotated[str | None, typer.Option(help="Eb/N0, in place of --snr-db.")] = None,
    methods: Methods = "lmmse,ep,auto",
    code: Annotated[
        str | None, typer.Option(metavar="K,N", help="Send K bits in N with the 5G NR LDPC code.")
    ] = None,
    base_graph: BaseGraph = None,
    rounds: Annotated[int, typer.Option(help="Of detection and decoding, at most.")] = 1,
    iterations: Annotated[int, typer.Option(help="The decoder's, in each round.")] = 20,
    coherence: Annotated[int, typer.Option(help="The vectors for which a channel holds.")] = 1,
    correlation: Annotated[
        str, typer.Option(help="Between neighbours: one value, or RECEIVE,TRANSMIT.")
    ] = "0",
    batch: BatchOption = None,
    errors: Errors = 200,
    trials: Trials = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Bit, symbol and block error rates, and information, against SNR.

    \b
    Examples:
      unmix simulate detect 8x8 -m 16qam --snr-db 10:2:24 -o ser.csv --plot ser.pdf
      unmix simulate detect 4x4 -m 16qam --code 1024,2048 --rounds 3 --ebno-db 0:0.5:4
    """
    if (snr_db is None) == (ebno_db is None):
        raise ValueError("give one of --snr-db and --ebno-db")
    sizes = channel.lower().split("x")
    paths: list[Path] = []
    if len(sizes) == 2 and all(map(str.isdecimal, sizes)):
        given: Any = tuple(map(int, sizes))
    else:
        inputs = Inputs(channel, "h", threads=threads)
        paths, given = inputs.paths, inputs.arrays["h"]
        if batch is None and inputs.only_matrices and given.ndim > 2:
            raise ValueError(
                f"h has shape {given.shape}, whose batch could be first or last; pass --batch "
                "first or --batch last"
            )
        given = to_batch_first(given, 2, batch or Batch.first)
    options: dict[str, Any] = {
        "methods": methods.split(","),
        "correlation": _axis("--correlation", correlation),
        "snr_db": None if snr_db is None else _axis("--snr-db", snr_db),
        "ebno_db": None if ebno_db is None else _axis("--ebno-db", ebno_db),
        "code": None if code is None else read_code(code, modulation, base_graph=base_graph),
    }
    sweep = DetectionSweep(
        given, modulation, **options, rounds=rounds, iterations=iterations, coherence=coherence
    )
    _run(
        sweep,
        paths,
        output,
        plot,
        scheduler,
        force,
        threads,
        as_json,
        quiet,
        errors=errors,
        trials=trials,
        random_state=seed,
    )


@app.command()
def recover(
    unknowns: Annotated[int, typer.Option(help="The length of x.")] = 500,
    rate: Annotated[str, typer.Option(help=f"Measurements over unknowns. {_AXIS}")] = "0.5",
    density: Annotated[str, typer.Option(help="The share of non-zeros, likewise.")] = "0.1",
    snr_db: Annotated[str, typer.Option(help="Likewise.")] = "40",
    methods: Methods = "auto",
    is_complex: Annotated[bool, typer.Option("--complex", help="Complex A and x.")] = False,
    success_db: Annotated[float, typer.Option(help="The NMSE that counts as recovered.")] = -20,
    errors: Errors = 200,
    trials: Trials = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """NMSE against SNR, density or rate; with both of the last two, the phase transition.

    \b
    Example:
      unmix simulate recover --rate 0.1:0.1:0.9 --density 0.05:0.05:0.6 --trials 32 --plot map.pdf
    """
    axes: dict[str, Any] = {
        "rate": _axis("--rate", rate),
        "density": _axis("--density", density),
        "snr_db": _axis("--snr-db", snr_db),
    }
    if math.prod(map(len, axes.values())) > 100 * _MOST_POINTS:
        raise ValueError(f"the grid has over {100 * _MOST_POINTS:,} points, which is the limit")
    sweep = RecoverySweep(
        unknowns, **axes, methods=methods.split(","), is_complex=is_complex, success_db=success_db
    )
    _run(
        sweep,
        [],
        output,
        plot,
        scheduler,
        force,
        threads,
        as_json,
        quiet,
        errors=errors,
        trials=trials,
        random_state=seed,
    )


def _axis(name: str, text: str) -> list[float]:
    try:
        if ":" not in text:
            return [float(each) for each in text.split(",")]
        first, step, last = map(float, text.split(":"))
        count = math.floor((last - first) / step + 1e-9) + 1
    except (ValueError, ArithmeticError):
        raise ValueError(f"{name} is {text!r}. {_AXIS}") from None
    if not 1 < count <= _MOST_POINTS:
        raise ValueError(
            f"{name} is {text!r}; FIRST:STEP:LAST must give 2 to {_MOST_POINTS} values"
        )
    return [float(each) for each in np.round(first + step * np.arange(count), 12)]


@contextlib.contextmanager
def _client(scheduler: str | None, quiet: bool) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'unmix[dask]'") from None
    with contextlib.ExitStack() as cleanup:
        logging.disable()  # Dask logs a traceback for each failure that it also raises.
        cleanup.callback(logging.disable, logging.NOTSET)
        client = distributed.Client(scheduler)
        cleanup.callback(_close, client)
        if not (quiet or client.nthreads()):
            warn(f"waiting for a worker to join {scheduler}")
        yield client


def _close(client: Any) -> None:
    with contextlib.suppress(OSError):  # Its scheduler may be gone.
        client.close(timeout=2)


def _run(
    sweep: DetectionSweep | RecoverySweep,
    inputs: list[Path],
    output: Path | None,
    plot: Path | None,
    scheduler: str | None,
    force: bool,
    threads: int | None,
    as_json: bool,
    quiet: bool,
    **options: Any,
) -> None:
    for path, suffixes in ((output, (".json", *TABLES)), (plot, (".pdf", ".svg", ".png"))):
        if path is not None:
            check_output(path, suffixes, inputs=inputs, force=force)
    kept = output or plot
    checkpoint = None if kept is None else kept.with_name(f"{kept.name}.checkpoint")
    with _client(scheduler, quiet) as client, progress_bar("Simulating", quiet) as progress:
        result = simulate(
            sweep,
            **options,
            executor=client,
            threads=threads,
            checkpoint=checkpoint,
            progress=progress,
        )
    if output is not None:
        result.save(output)
    if plot is not None:
        result.plot(plot)
    if checkpoint is not None:
        checkpoint.unlink()
    if as_json:
        print(json.dumps(result.rows))
    elif not quiet:
        shown = [name for name in result.rows[0] if not name.endswith(("_low", "_high"))]
        print_table(
            shown,
            [
                [
                    f"{row[name]:.4g}" if isinstance(row[name], float) else str(row[name])
                    for name in shown
                ]
                for row in result.rows
            ],
        )
