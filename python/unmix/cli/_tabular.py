"""``unmix cluster`` and ``unmix regress``, which work on the columns of a table."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._arguments import as_array, as_real_array
from .._variational import cluster, regress, responsibilities
from ..io import TABLES, ArrayFile, Table, check_output, write_table
from ._console import Force, Json, Quiet, Threads, finish, print_table, require_convergence

File = Annotated[str, typer.Argument(help="A table, or an array [rows, columns].")]
Columns = Annotated[
    str | None, typer.Option(help="Names or positions to use, as in a,b; by default all numbers.")
]
Plot = Annotated[bool, typer.Option(help="With an output, also draw OUTPUT-plot.png.")]


def cluster_command(
    file: File,
    columns: Columns = None,
    components: Annotated[int | None, typer.Option(help="The most clusters.")] = None,
    covariance: Annotated[str, typer.Option(help="full, tied, diag or spherical.")] = "full",
    seed: Annotated[int, typer.Option(help="Of the start.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A table of each line's cluster.")
    ] = None,
    plot: Plot = True,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the clusters in a table, and how many there are.

    Text columns, and rows with missing cells, are left out and reported.

    \b
    Example:
      unmix cluster geyser.csv -o labels.csv
    """
    table, picture = _read(file, output, plot, force)
    used = _chosen(table, columns, exclude=None)
    values, complete = _complete_rows(table, used)
    start = time.perf_counter()
    found = cluster(
        as_real_array("the table", values),
        n_components=components,
        covariance_type=covariance,
        random_state=seed,
        threads=threads,
    )
    shares = responsibilities(found, values, threads)
    labels, names = shares.argmax(axis=1), [table.names[index] for index in used]
    sizes = np.bincount(labels)
    summary = {
        "rows": len(values),
        "columns": names,
        "left_out": table.left_out,
        "clusters": int(np.count_nonzero(sizes)),
        "elbo": float(found["elbo"][-1]),
    }
    if as_json:
        summary |= {
            "sizes": sizes.tolist(),
            "means": found["means"][: len(sizes)].tolist(),
            "seconds": time.perf_counter() - start,
        }
    if output is not None:
        answers = zip(labels.tolist(), shares.max(axis=1).round(6).tolist(), strict=True)
        rows = (
            (line, *(next(answers) if known else (None, None)))
            for line, known in zip(table.lines, complete.tolist(), strict=True)
        )
        write_table(output, ("line", "cluster", "probability"), rows)
    if picture is not None:
        from ..plot import clusters

        clusters(picture, values, labels, names)
    finish(summary, None, as_json, quiet)
    if not (quiet or as_json):
        print_table(
            ("cluster", "rows", *names),
            [
                (str(k), str(size), *(f"{each:.4g}" for each in found["means"][k]))
                for k, size in enumerate(sizes)
                if size
            ],
        )
    require_convergence(found["converged"])


def regress_command(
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

    Text columns, and rows with missing cells, are left out and reported.

    \b
    Example:
      unmix regress geyser.csv --target waiting -o coefficients.csv
    """
    table, picture = _read(file, output, plot, force)
    explained = table.index_of(target)
    used = _chosen(table, columns, exclude=explained)
    values = _complete_rows(table, [*used, explained])[0]
    found = regress(
        values[:, :-1], values[:, -1], sparse=not ridge, fit_intercept=intercept, threads=threads
    )
    errors = np.zeros(len(used))
    errors[found["kept"]] = np.sqrt(found["covariance"].diagonal().real)
    names = [table.names[index] for index in used]
    rows = [
        ("(intercept)", found["intercept"], None),
        *zip(names, found["coefficients"], errors, strict=True),
    ]
    summary = {
        "rows": len(values),
        "left_out": table.left_out,
        "kept": [names[index] for index in found["kept"]],
        "noise_deviation": found["noise_precision"] ** -0.5,
    }
    if as_json:
        summary["coefficients"] = [
            [name, str(value) if np.iscomplexobj(value) else value, error]
            for name, value, error in rows
        ]
    if output is not None:
        write_table(output, ("column", "coefficient", "deviation"), rows)
    if picture is not None:
        from ..plot import fitted_values

        fitted_values(
            picture,
            values[:, -1].real,
            (values[:, :-1] @ found["coefficients"] + found["intercept"]).real,
            table.names[explained],
        )
    finish(summary, None, as_json, quiet)
    if not (quiet or as_json):
        print_table(
            ("column", "coefficient", "deviation"),
            [
                (name, f"{value:.5g}", f"{error:.2g}" if error else "")
                for name, value, error in rows
                if value
            ],
        )
    require_convergence(found["converged"])


def _read(source: str, output: Path | None, plot: bool, force: bool) -> tuple[Table, Path | None]:
    file = ArrayFile(source)
    picture = output.with_name(f"{output.stem}-plot.png") if output is not None and plot else None
    for path, suffixes in ((output, TABLES), (picture, (".png",))):
        if path is not None:
            check_output(path, suffixes, inputs=[file.path], force=force)
    return file.table(), picture


def _chosen(table: Table, columns: str | None, exclude: int | None) -> list[int]:
    """By default, a column that counts the rows is no data to cluster; it may explain a target."""
    if columns is not None:
        used = [table.index_of(name) for name in columns.split(",")]
    else:
        counters = [
            j
            for j, column in enumerate(table.values.T)
            if exclude is None and len(column) > 9 and np.all(np.diff(column) == 1)
        ]
        counters = counters if len(counters) < len(table.names) else []
        table.left_out += [
            f"the column {table.names[j]!r}, which counts the rows (--columns can name it)"
            for j in counters
        ]
        used = [j for j in range(len(table.names)) if j not in counters]
    used = [j for j in dict.fromkeys(used) if j != exclude]
    if not used:
        raise ValueError("no column of numbers is left to use")
    return used


def _complete_rows(table: Table, used: list[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    values = as_array("the table", table.values[:, used])
    missing = ~np.isfinite(values)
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
    return values[complete], complete
