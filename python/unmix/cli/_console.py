"""The options, progress bar and reports that all commands share."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._arguments import Progress
from .._status import count_failures, describe_failures

EXIT_UNEXPECTED = 1
EXIT_BAD_INPUT = 2
EXIT_SOME_FAILED = 3
EXIT_INTERRUPTED = 130
EXIT_TERMINATED = 143

Threads = Annotated[int | None, typer.Option(help="The most threads to use; by default, all.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print errors only.")]


@contextlib.contextmanager
def progress_bar(label: str, quiet: bool) -> Iterator[Progress | None]:
    """A ``progress=`` callback that draws a bar, where there is a terminal to draw it on."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns of text: the first aligned left, the rest right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *rest in (header, *rows):
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print(first.ljust(widths[0]), *cells, sep="  ")


def warn(message: str) -> None:
    print("unmix:", *message.splitlines(), file=sys.stderr)


def require_success(failure: str | None) -> None:
    if failure is not None:
        warn(failure)
        raise typer.Exit(EXIT_SOME_FAILED)


def require_convergence(converged: bool) -> None:
    require_success(None if converged else "the iteration did not converge")


def finish(
    summary: Mapping[str, Any], status: NDArray[np.uint8] | None, as_json: bool, quiet: bool
) -> None:
    """Print the summary, and set the exit code if any problem failed."""
    status = np.zeros(0, np.uint8) if status is None else status
    failures = count_failures(status)
    if as_json:
        print(json.dumps({**summary, "failures": failures}))
    elif not quiet:
        for key, value in summary.items():
            if isinstance(value, Mapping):
                value = ", ".join(f"{name} = {source}" for name, source in value.items())
            elif isinstance(value, list):
                value = "; ".join(map(str, value)) or None
            if value is not None:
                print(f"{key}: {value:.4g}" if isinstance(value, float) else f"{key}: {value}")
    if failures:
        warn(describe_failures(status))
        raise typer.Exit(EXIT_SOME_FAILED)
