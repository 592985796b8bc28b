"""What ``unmix cluster`` and ``unmix regress`` share."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ..io import TABLES, ArrayFile, Table, check_output

File = Annotated[str, typer.Argument(help="A table, or an array [rows, columns].")]
Columns = Annotated[
    str | None,
    typer.Option(help="Names, positions or ranges to use, as in a,b or 2-5; by default, all."),
]
Plot = Annotated[bool, typer.Option(help="With an output, also draw OUTPUT-plot.png.")]


def open_table(
    source: str, output: Path | None, plot: bool, force: bool, threads: int | None
) -> tuple[Table, Path | None]:
    """The table, and where its picture goes, once it is clear that the outputs can be written."""
    file = ArrayFile(source, threads)
    picture = output.with_name(f"{output.stem}-plot.png") if output is not None and plot else None
    for path, suffixes in ((output, TABLES), (picture, (".png",))):
        if path is not None:
            check_output(path, suffixes, inputs=[file.path], force=force)
    return file.table(), picture


def for_json(value: Any) -> Any:
    """JSON has no complex numbers, and none that are not finite."""
    if value is None or not np.isfinite(value):
        return None
    return str(value) if np.iscomplexobj(value) else float(value)
