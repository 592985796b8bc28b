"""Where the batch lies: first, as in NumPy, or last, as in MATLAB."""

import enum
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from ..io import write_arrays
from ._inputs import Inputs


class Batch(enum.Enum):
    first = "first"
    last = "last"


BatchOption = Annotated[
    Batch | None,
    typer.Option(
        help="Whether the batch dimensions come first or last. By default first, "
        "and in a .mat file or a table whichever fits the shapes."
    ),
]


def to_batch_first(array: NDArray[Any], own_axes: int, batch: Batch) -> NDArray[Any]:
    """Reversing the batch axes keeps the rule that the axes nearest a problem's own line up."""
    if batch is Batch.first or array.ndim <= own_axes:
        return array
    return array.transpose(*reversed(range(own_axes, array.ndim)), *range(own_axes))


def from_batch_first(array: NDArray[Any], batch_axes: int, batch: Batch) -> NDArray[Any]:
    if batch is Batch.first:
        return array
    return array.transpose(*range(batch_axes, array.ndim), *reversed(range(batch_axes)))


def write_in_layout(
    path: Path,
    arrays: Mapping[str, NDArray[Any]],
    batch_axes: int,
    batch: Batch,
    threads: int | None,
) -> None:
    """Write results whose batch comes first, with it where the inputs had theirs."""
    arranged = {name: from_batch_first(each, batch_axes, batch) for name, each in arrays.items()}
    write_arrays(path, arranged, threads)


def without_matlab_padding(array: NDArray[Any], own_axes: int) -> NDArray[Any]:
    """MATLAB stores a scalar as 1 x 1, a list as 1 x N or N x 1, and pages of columns M x 1 x B."""
    if own_axes == 0 and array.ndim == 2 and 1 in array.shape:
        return np.squeeze(array)
    if own_axes == 1 and array.ndim >= 2 and array.shape[1] == 1:
        return array[:, 0] if array.ndim > 2 else array
    return array


def infer_batch(arrays: Mapping[str, NDArray[Any]], fits: Callable[[Batch], bool]) -> Batch:
    """The only layout that the shapes allow."""
    possible = [batch for batch in Batch if fits(batch)]
    if (
        len(possible) == 2
        and all(array.size > 1 for array in arrays.values())
        and any(array.ndim > 1 for array in arrays.values())
    ):
        shapes = " and ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
        raise ValueError(
            f"{shapes}, so the vectors could be rows or columns; pass --batch first or --batch last"
        )
    return possible[0] if possible else Batch.first


def arrange_vectors(
    inputs: Inputs, role: str, length: int, batch: Batch | None
) -> tuple[Batch, NDArray[Any]]:
    """The layout of an input that holds vectors of this length, and that input batch first."""
    array = inputs.arrays[role]
    if (
        array.ndim == 2
        and 1 in array.shape
        and array.size == length
        and role in inputs.only_matrices
    ):
        return batch or Batch.first, array.ravel()
    if role in inputs.only_matrices:
        array = without_matlab_padding(array, 1)
        batch = batch or infer_batch(
            {role: array}, lambda layout: to_batch_first(array, 1, layout).shape[-1] == length
        )
    layout = batch or Batch.first
    return layout, to_batch_first(array, 1, layout)
