"""``unmix cluster``."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from .._arguments import as_real_array
from .._variational import cluster, group_responsibilities, responsibilities
from ..io import Table, counts_rows, write_table
from ._console import (
    Force,
    Json,
    Quiet,
    Threads,
    finish,
    print_table,
    progress_bar,
    require_convergence,
)
from ._tabular import Columns, File, Plot, for_json, open_table


def command(
    file: File,
    columns: Columns = None,
    components: Annotated[
        int | None, typer.Option(help="The most Gaussians, and so the most clusters.")
    ] = None,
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

    A cluster is one Gaussian, or several with no valley between them. A row with missing cells
    is judged by the cells that it has. Text columns are left out and reported.

    \b
    Example:
      unmix cluster geyser.csv -o labels.csv
    """
    table, picture = open_table(file, output, plot, force, threads)
    used = _chosen(table, columns)
    names = [table.names[index] for index in used]
    values, has_values = _rows_with_values(table, used)
    start = time.perf_counter()
    with progress_bar("Clustering", quiet) as progress:
        found = cluster(
            values,
            n_components=components,
            covariance_type=covariance,
            random_state=seed,
            threads=threads,
            progress=progress,
        )
    shares = group_responsibilities(responsibilities(found, values, threads), found["groups"])
    # A group that is likeliest for no row gets no number.
    shares = shares[:, np.bincount(shares.argmax(axis=1), minlength=shares.shape[1]) > 0]
    labels = shares.argmax(axis=1)
    sizes, means = np.bincount(labels), _means_by_label(values, labels)
    summary = {
        "rows": len(values),
        "columns": names,
        "left_out": table.left_out,
        "missing_cells": int(np.isnan(values).sum()) or None,
        "clusters": len(sizes),
        "gaussians": found["n_clusters"],
        "elbo": float(found["elbo"][-1]),
    }
    if as_json:
        summary |= {
            "sizes": sizes.tolist(),
            "means": [[*map(for_json, row)] for row in means],
            "seconds": time.perf_counter() - start,
        }
    if output is not None:
        answers = zip(labels.tolist(), shares.max(axis=1).round(6).tolist(), strict=True)
        rows = (
            (line, *(next(answers) if known else (None, None)))
            for line, known in zip(map(int, table.lines), has_values.tolist(), strict=True)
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
                (str(k), str(size), *("" if np.isnan(each) else f"{each:.4g}" for each in means[k]))
                for k, size in enumerate(sizes)
            ],
        )
    require_convergence(found["converged"])


def _chosen(table: Table, columns: str | None) -> list[int]:
    """By default, a column that counts the rows or the time is no data to cluster."""
    if columns is not None:
        return table.select(columns)
    counters = [j for j, column in enumerate(table.values.T) if counts_rows(table.names[j], column)]
    counters = counters if len(counters) < len(table.names) else []
    table.left_out += [
        f"the column {table.names[j]!r}, which counts the rows (--columns can name it)"
        for j in counters
    ]
    return [j for j in range(len(table.names)) if j not in counters]


def _rows_with_values(table: Table, used: list[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """An infinite cell, such as a ratio to 0, counts as missing."""
    table.require_readable(used)
    has_values = np.isfinite(table.values)[:, used].any(axis=1)
    if not has_values.all():
        table.left_out.append(
            f"{np.sum(~has_values)} row(s) with no values, from line "
            f"{table.lines[has_values.argmin()]}"
        )
    values = as_real_array("the table", table.take(used, has_values))
    if (infinite := np.isinf(values)).any():
        values = np.where(infinite, np.nan, values)
    return values, has_values


def _means_by_label(values: NDArray[Any], labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """``[labels, columns]``, of the cells that are there."""
    sums = [np.bincount(labels, np.nan_to_num(column)) for column in values.T]
    counts = [np.bincount(labels, ~np.isnan(column)) for column in values.T]
    with np.errstate(invalid="ignore"):
        return np.transpose(np.divide(sums, counts))
