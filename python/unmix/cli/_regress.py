"""``unmix regress``."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._arguments import as_array
from .._variational import regress
from ..io import Categories, Table, TextColumn, write_table
from ._console import Force, Json, Quiet, Threads, finish, print_table, require_convergence
from ._tabular import Columns, File, Plot, for_json, open_table

_FOLDS = 5
_ROWS_TO_TEST = 2000  # They give R2 to about 0.02, and each further fold costs a fit.


def command(
    file: File,
    target: Annotated[str, typer.Option("--target", "-y", help="The column to explain.")],
    columns: Columns = None,
    ridge: Annotated[bool, typer.Option("--ridge", help="Keep every column.")] = False,
    intercept: Annotated[bool, typer.Option(help="Fit a constant too.")] = True,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table of the coefficients.")
    ] = None,
    plot: Plot = True,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Explain one column by the others, keeping those that matter.

    Text columns are taken as categories. Rows with missing numbers are left out and reported.

    \b
    Example:
      unmix regress geyser.csv --target waiting -o coefficients.csv
    """
    table, picture = open_table(file, output, plot, force, threads)
    explained = table.index_of(target)
    design = _Design(table, columns, explained, intercept)
    x, y, names = design.x, design.y, design.names
    fit = functools.partial(
        regress, x, y, sparse=not ridge, fit_intercept=intercept, threads=threads
    )
    found = fit()
    rows = [
        ("(intercept)", found["intercept"], None),
        *zip(names, found["coefficients"], found["deviations"], strict=True),
    ]
    summary = {
        "rows": len(y),
        "left_out": table.left_out,
        "references": design.references,
        "kept": [names[index] for index in found["kept"]],
        "noise_deviation": found["noise_precision"] ** -0.5,
        "held_out_r2": _held_out_r2(fit, x, y),
    }
    if as_json:
        summary["coefficients"] = [[name, *map(for_json, rest)] for name, *rest in rows]
        summary["inclusion"] = found["inclusion"].tolist()
    if output is not None:
        # A constant column's deviation is infinite, which a spreadsheet cannot hold.
        cells = ((name, value, for_json(deviation)) for name, value, deviation in rows)
        write_table(output, ("column", "coefficient", "deviation"), cells)
    if picture is not None:
        from ..plot import fitted_values

        fitted_values(picture, y.real, _predicted(found, x).real, table.names[explained])
    finish(summary, None, as_json, quiet)
    if not (quiet or as_json):
        print_table(
            ("column", "coefficient", "deviation", "inclusion"),
            [
                (
                    name,
                    f"{value:.5g}",
                    *(("", "") if share is None else (f"{deviation:.2g}", f"{share:.2f}")),
                )
                for (name, value, deviation), share in zip(
                    rows, [None, *found["inclusion"]], strict=True
                )
                if value
            ],
        )
    require_convergence(found["converged"])


class _Design:
    """The chosen columns as numbers, in the rows that are complete. It adds to `table.left_out`."""

    def __init__(self, table: Table, columns: str | None, explained: int, intercept: bool) -> None:
        numbers, texts = _chosen(table, columns, explained)
        numbers = [j for j in numbers if j != explained]
        values, complete = _complete_rows(table, [*numbers, explained])
        self.names = [table.names[j] for j in numbers]
        self.references: list[str] = []
        blocks = [values[:, :-1]]
        for column in texts:
            categories = Categories(column, complete)
            table.left_out.remove(str(column))
            if categories.objection:
                table.left_out.append(f"{column}, {categories.objection}")
                continue
            # Without a constant, the first text column's reference stands in for it.
            first = int(intercept or len(blocks) > 1)
            self.references += categories.names[:first]
            self.names += categories.names[first:]
            blocks.append(categories.indicators()[:, first:])
        if not self.names:
            raise ValueError(f"no column is left to explain {table.names[explained]!r}")
        self.x, self.y = np.hstack(blocks) if len(blocks) > 1 else blocks[0], values[:, -1]


def _chosen(
    table: Table, columns: str | None, explained: int
) -> tuple[list[int], list[TextColumn]]:
    if columns is None:
        # Such a column would cost most of the rows.
        empty = [j for j in range(len(table.names)) if table.is_mostly_empty(j)]
        empty = [] if explained in empty else empty
        table.left_out += [f"the column {table.names[j]!r}, which is mostly empty" for j in empty]
        return [j for j in range(len(table.names)) if j not in empty], table.texts
    texts = {name: table.text_named(name) for name in table.split_list(columns)}
    numbers = table.indices_of(name for name, column in texts.items() if column is None)
    return numbers, [each for each in table.texts if each in texts.values()]


def _complete_rows(table: Table, used: list[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    table.require_readable(used)
    missing = ~np.isfinite(table.values)[:, used]
    complete = ~missing.any(axis=1)
    if not complete.all():
        worst = table.names[used[missing.sum(axis=0).argmax()]]
        if complete.sum() < 2:
            raise ValueError(
                f"fewer than 2 rows are complete; the column {worst!r} lacks the most, so try "
                "--columns"
            )
        table.left_out.append(
            f"{np.sum(~complete)} row(s) with missing cells, from line "
            f"{table.lines[complete.argmin()]}, mostly in {worst!r}"
        )
    return as_array("the table", table.take(used, complete)), complete


def _predicted(found: dict[str, Any], x: NDArray[Any]) -> NDArray[Any]:
    values: NDArray[Any] = x @ found["coefficients"] + found["intercept"]
    return values


def _held_out_r2(
    fit: Callable[..., dict[str, Any]], x: NDArray[Any], y: NDArray[Any]
) -> float | None:
    """By cross-validation over shuffled rows. None for too few, or a constant target."""
    if len(y) < _FOLDS or np.all(y == y[0]):
        return None
    folds = min(_FOLDS, math.ceil(_FOLDS * _ROWS_TO_TEST / len(y)))
    count = min(folds * len(y) // _FOLDS, _FOLDS * _ROWS_TO_TEST)
    errors, offsets = 0.0, 0.0
    for held in np.array_split(
        np.random.default_rng(0).choice(len(y), count, replace=False), folds
    ):
        weights = np.ones(len(y))
        weights[held] = 0
        errors += np.sum(abs(y[held] - _predicted(fit(weights), x[held])) ** 2)
        offsets += np.sum(abs(y[held] - y.mean()) ** 2)
    return float(1 - errors / offsets)
