"""The ``unmix`` command."""

import sys
import warnings
from typing import Annotated

import typer

from .._status import StatusWarning
from . import (
    _cluster,
    _demo,
    _detect,
    _detect_block,
    _recover,
    _regress,
    _separate,
    _simulate,
    _train,
)
from ._console import EXIT_BAD_INPUT

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("detect")(_detect.command)
app.command("detect-block")(_detect_block.command)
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
    """Run the command line. A user's mistake gets one line, not a traceback."""
    warnings.simplefilter("ignore", StatusWarning)  # Commands report failures themselves.
    try:
        app(prog_name="unmix")
    except (ValueError, OSError, MemoryError) as error:
        print(f"unmix: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
