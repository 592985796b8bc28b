"""What ``unmix cluster`` and ``unmix regress`` share."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ..io import TABLES, ArrayFile, Table, check_output

File = Annotated[str, typer.Argument(help="A table, or an array [rows, columns].")]
Columns = Annotated[
    str | None, typer.Option(help="Names or positions to use, as in a,b; by default, all.")
]
Plot = Annotated[bool, typer.Option(help="With an output, also draw OUTPUT-plot.png.")]


def open_table(
    source: str, output: Path | None, plot: bool, force: bool
) -> tuple[Table, Path | None]:
    """The table, and where its picture goes, once it is clear that the outputs can be written."""
    file = ArrayFile(source)
    picture = output.with_name(f"{output.stem}-plot.png") if output is not None and plot else None
    for path, suffixes in ((output, TABLES), (picture, (".png",))):
        if path is not None:
            check_output(path, suffixes, inputs=[file.path], force=force)
    table = file.table()
    _leave_out_totals(table)
    return table, picture


def _leave_out_totals(table: Table) -> None:
    """A spreadsheet's last row often adds up the others, and would outweigh them all."""
    if len(table.lines) < 10:
        return
    last, above = table.values[-1], table.values[:-1]
    filled = np.flatnonzero(np.isfinite(last))
    # Column by column, since the first nearly always settles it.
    adds_up = (np.isclose(last[j], np.nansum(above[:, j]), rtol=1e-4, atol=0) for j in filled)
    if last[filled].any() and all(adds_up):
        table.left_out.append(f"line {table.lines.pop()}, which adds up the others")
        table.values = above
        for column in table.texts:
            column.cells = column.cells[:-1]


def for_json(value: Any) -> Any:
    """JSON has no complex numbers, and none that are not finite."""
    if value is None or not np.isfinite(value):
        return None
    return str(value) if np.iscomplexobj(value) else float(value)
