"""SciPy's and PyLops' operators as the core's. What they do is tested, not taken on trust.

With a wrong product a solver can settle, sure of itself, on a wrong answer.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core

Product: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]
"""Takes vectors as rows, and returns their products as rows."""

_WRONG_DTYPE = "A has a real dtype but returns complex values; give it a complex dtype"


def wrap_linear_operator(A: Any) -> tuple[_core.Operator, int]:
    """The core's operator, and the number of its rows that make one measurement."""
    rows, columns = map(int, A.shape)
    x = np.random.default_rng(0).standard_normal((2, columns))
    is_complex = np.dtype(A.dtype).kind == "c"
    forward, y = _batched(A.matvec, A.matmat, x.astype(complex) if is_complex else x)
    try:
        adjoint, back = _batched(A.rmatvec, A.rmatmat, y)
    except (TypeError, NotImplementedError) as error:
        raise ValueError("A needs an adjoint; give it an rmatvec") from error
    there, returned = np.vdot(y, y).real, np.vdot(back, x)

    parts = 1
    if np.iscomplexobj(y) and not (is_complex and _agree(forward(1j * x), 1j * y)):
        # As the Fourier transform of a real signal is, it is linear over the reals only.
        if not is_complex and getattr(A, "clinear", True) and not _is_real(back):
            raise TypeError(_WRONG_DTYPE)
        if not _is_real(adjoint(y + 1j * y[::-1])):
            raise ValueError(
                "A is linear over the reals only (clinear=False), but its x is complex; write it "
                "as a real operator on the real and imaginary parts of x"
            )
        forward, adjoint = _on_real_and_imaginary_parts(forward, adjoint)
        parts, is_complex, returned = 2, False, returned.real
    if abs(there - returned) > 0.01 * there:
        raise ValueError(
            f"A's rmatvec is not the adjoint of its matvec: |Ax|^2 is {there:.4g}, "
            f"but x'A'Ax is {returned:.4g}"
        )
    functions = (_on_flat_arrays(each, is_complex) for each in (forward, adjoint))
    return _core.Operator.matrix_free(rows * parts, columns, is_complex, *functions), parts


def _batched(
    of_vector: Product, of_columns: Product, probes: NDArray[Any]
) -> tuple[Product, NDArray[Any]]:
    """The quickest product that agrees with ``of_vector``, and what it makes of the probes.

    SciPy makes a missing matmat from matvec by handing it columns of shape [N, 1], which a function
    written for one vector may misread without an error.
    """

    def one_by_one(vectors: NDArray[Any]) -> NDArray[Any]:
        return np.array([np.ravel(of_vector(vector.copy())) for vector in vectors])

    def together(vectors: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(of_columns(vectors.T.copy())).T

    try:
        at_once = together(probes)
    except (ValueError, IndexError, TypeError, NotImplementedError):
        return one_by_one, one_by_one(probes)
    try:
        expected = one_by_one(probes)
    except NotImplementedError:  # It was given a product of matrices alone
        return together, at_once
    return together if _agree(at_once, expected) else one_by_one, expected


def _agree(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """To well within the rounding of single precision."""
    return first.shape == second.shape and abs(first - second).max() <= 1e-3 * abs(second).max()


def _is_real(values: NDArray[Any]) -> bool:
    return _agree(values.real, values)


def _on_real_and_imaginary_parts(forward: Product, adjoint: Product) -> tuple[Product, Product]:
    return (
        lambda x: np.ascontiguousarray(forward(x), complex).view(float),
        lambda y: adjoint(y.view(complex)).real,
    )


def _on_flat_arrays(product: Product, is_complex: bool) -> Callable[..., NDArray[Any]]:
    kind = complex if is_complex else float

    def call(count: int, given: NDArray[Any]) -> NDArray[Any]:
        result = product(given.view(kind).reshape(count, -1))
        if not is_complex and np.iscomplexobj(result):
            raise TypeError(_WRONG_DTYPE)
        return np.ascontiguousarray(result, kind)

    return call
