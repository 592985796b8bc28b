"""The ``unmix`` command."""

import io
import os
import signal
import sys
import threading
import warnings
from typing import Annotated

import typer

from .._status import StatusWarning
from . import (
    _cluster,
    _code,
    _demo,
    _detect,
    _detect_block,
    _recover,
    _regress,
    _separate,
    _simulate,
    _train,
)
from ._console import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_TERMINATED, EXIT_UNEXPECTED, warn

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("detect")(_detect.command)
app.command("detect-block")(_detect_block.command)
app.command("encode")(_code.encode)
app.command("decode")(_code.decode)
app.command("recover")(_recover.command)
app.command("train")(_train.command)
app.command("separate")(_separate.command)
app.command("cluster")(_cluster.command)
app.command("regress")(_regress.command)
app.add_typer(_simulate.app, name="simulate")
app.add_typer(_demo.app, name="demo")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("unmix"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Recover x from y = Hx + w, with error bars.

    Exit codes: 0 done; 2 a wrong call or a bad file; 3 done, but some problems failed.
    """


def main() -> None:
    """Run the command line. Whatever fails gets one line, and no traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Names may be outside the locale.
    # A batch system ends a job with SIGTERM, which should save its checkpoint as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(EXIT_TERMINATED))
    try:
        # Commands report a bad status themselves.
        with warnings.catch_warnings(action="ignore", category=StatusWarning):
            warnings.showwarning = lambda message, *where: warn(str(message))
            code = app(prog_name="unmix", standalone_mode=False) or 0
    except SystemExit as stop:
        code = stop.code
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        code = _report(error)
    finally:
        signal.signal(signal.SIGTERM, usual)
    if code in (EXIT_INTERRUPTED, EXIT_TERMINATED) and threading.active_count() > 1:
        os._exit(code)  # Everything is saved, and a thread may be deep in a factorisation.
    sys.exit(code)


def _report(error: Exception) -> int:
    """Says what failed, and returns the exit code."""
    if hasattr(error, "format_message"):  # Typer's own
        text = error.format_message()
        if text.startswith("Usage:"):
            print(text, file=sys.stderr)
        else:
            warn(f"{text} See --help.")
    elif isinstance(error, OSError) and error.filename is not None:
        warn(f"{error.filename}: {error.strerror}")
    elif isinstance(error, ValueError | TypeError | OSError | MemoryError):
        warn(str(error) or "out of memory")
    else:
        warn(f"{type(error).__name__}: {error}")
        return EXIT_UNEXPECTED
    return EXIT_BAD_INPUT
