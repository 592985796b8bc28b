"""The A of y = Ax + w, and the bases in which x may be sparse."""

import math
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import SINGLE, as_array, as_count, to_numpy
from ._foreign_operators import wrap_linear_operator
from ._repr import even_unfinished


@dataclass(frozen=True)
class Wavelet:
    """An orthogonal wavelet basis with periodic ends, in one or two dimensions of any size.

    Args:
        name: One of PyWavelets', such as ``"haar"``, ``"db4"`` or ``"sym8"``.
        levels: By default, until the coarsest band is small.
        shape: Of the signal, where A does not say.
    """

    name: str = "db4"
    levels: int | None = None
    shape: tuple[int, ...] | None = None


@dataclass(frozen=True)
class DCTBasis:
    """The orthonormal DCT-II. ``shape`` is that of the signal, where A does not say."""

    shape: tuple[int, ...] | None = None


Basis: TypeAlias = Wavelet | DCTBasis | str


class Operator:
    """A copy of A that keeps its factorisation, for reuse across calls of `recover`.

    Args:
        A: An array, a SciPy sparse matrix, or a SciPy or PyLops linear operator.
    """

    signal_shape: tuple[int, ...]
    """The shape of one x."""
    _native: _core.Operator
    _single: bool
    _coils = 0
    _measurement_parts = 1
    """2 where a real x has complex measurements, each of which the core sees as two rows."""

    def __init__(self, A: Any) -> None:
        sparse = sys.modules.get("scipy.sparse")
        if isinstance(A, Operator):
            self.__dict__.update(A.__dict__)
        elif sparse is not None and sparse.issparse(A):
            rows = sparse.csr_array(A)
            if rows.ndim != 2:
                raise ValueError(f"A has shape {rows.shape}; it must be a matrix [M, N]")
            indices = (rows.indptr.astype(np.int64), rows.indices.astype(np.int64))
            values = as_array("A", rows.data)
            self._build("sparse", rows.shape[1], *indices, np.array(values))
            self._single = values.dtype in SINGLE
        elif hasattr(A, "matmat") and hasattr(A, "rmatmat"):
            self._build("matrix_free", A)
            self._single = np.dtype(A.dtype) in SINGLE
        else:
            matrix = as_array("A", A)
            self._build("dense", matrix)
            self._single = matrix.dtype in SINGLE

    def _build(self, kind: str, *arguments: Any) -> None:
        """The arguments are kept for pickling, but for a matrix, which the core can give back."""
        self._recipe = None if kind == "dense" else (kind, *arguments)
        if kind == "matrix_free":
            self._native, self._measurement_parts = wrap_linear_operator(*arguments)
        else:
            self._native = getattr(_core.Operator, kind)(*arguments)
        self.signal_shape = arguments[1] if kind == "sampling" else (self._native.columns,)
        self._in_basis: dict[Basis, tuple[_core.Operator, tuple[int, ...]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """What was derived from A is left out, and made again when it is needed."""
        state = {
            name: each for name, each in vars(self).items() if name not in ("_native", "_in_basis")
        }
        if self._recipe is None:
            entries = self._native.entries().view(complex if self._native.is_complex else float)
            state["_recipe"] = "dense", entries.reshape(self.shape)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build(*state["_recipe"])

    @property
    def shape(self) -> tuple[int, int]:
        """``(M, N)``."""
        return self._native.rows // self._measurement_parts, self._native.columns

    def forward(self, x: ArrayLike) -> NDArray[Any]:
        """Ax, in double precision, for ``x`` of shape ``[..., *signal_shape]``."""
        signals = flattened(as_array("x", x), self.signal_shape)
        if self._measurement_parts == 1:
            return self._apply(signals, False, self.shape[:1])
        if np.iscomplexobj(signals):
            raise TypeError("x is complex, but A is linear over the reals only")
        return self._apply(signals, False, (self._native.rows,)).view(complex)

    def adjoint(self, y: ArrayLike) -> NDArray[Any]:
        """A'y, in double precision, for ``y`` of shape ``[..., M]``."""
        return self._apply(self._measurements(y), True, self.signal_shape)

    def _apply(self, vectors: NDArray[Any], adjoint: bool, shape: tuple[int, ...]) -> NDArray[Any]:
        result = self._native.apply(vectors, adjoint).reshape(*vectors.shape[:-1], *shape)
        return result if self._native.is_complex or np.iscomplexobj(vectors) else result.real.copy()

    def _measurements(self, y: ArrayLike) -> NDArray[Any]:
        values = as_array("y", y)
        if self._measurement_parts == 2:
            if values.shape[-1:] != self.shape[:1]:
                raise ValueError(f"y has shape {values.shape}; it must be [..., {self.shape[0]}]")
            return np.stack([values.real, values.imag], -1).reshape(
                *values.shape[:-1], self._native.rows
            )
        return (
            flattened(values, (self._coils, self.shape[0] // self._coils))
            if self._coils
            else values
        )

    def _with_basis(self, basis: Basis | None) -> tuple[_core.Operator, tuple[int, ...]]:
        """The core's operator, and the shape of a signal."""
        if basis is None:
            return self._native, self.signal_shape
        if isinstance(basis, str):
            basis = DCTBasis() if basis.lower() == "dct" else Wavelet(basis)
        if not isinstance(basis, Wavelet | DCTBasis):
            raise TypeError(
                f"basis is {basis!r}; it must be Wavelet(...), DCTBasis() or the name of one"
            )
        if basis not in self._in_basis:
            shape = basis.shape or self.signal_shape
            taps, levels = _filter_of(basis) if isinstance(basis, Wavelet) else ([], 0)
            self._in_basis[basis] = self._native.in_basis(taps, levels, shape, _transform), shape
        return self._in_basis[basis]

    @even_unfinished
    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {self.shape}>"


class Fourier(Operator):
    """``np.fft.fftn(x, norm="ortho")[mask]``. It never forms a matrix.

    Args:
        mask: True at each measured frequency; shaped like x.
        coils: Sensitivities ``[C, *mask.shape]``. y is then ``[..., C, samples]``.
        centred: The spectrum is ``fftshift(fftn(ifftshift(x)))``, as is usual in MRI.
    """

    def __init__(
        self, mask: ArrayLike, *, coils: ArrayLike | None = None, centred: bool = False
    ) -> None:
        chosen = _as_mask(mask)
        maps = None if coils is None else as_array("coils", coils)
        if maps is not None:
            if maps.shape[1:] != chosen.shape:
                raise ValueError(f"coils has shape {maps.shape}; it must be [C, *{chosen.shape}]")
            self._coils = len(maps)
            maps = maps.reshape(len(maps), -1).copy()
        self._build(
            "sampling",
            _core.Transform.fourier,
            chosen.shape,
            chosen,
            bool(centred),
            maps,
            _transform,
        )
        self._single = maps is None or maps.dtype in SINGLE


class DCT(Operator):
    """``scipy.fft.dctn(x, norm="ortho")[mask]``. It never forms a matrix."""

    _kind = _core.Transform.dct

    def __init__(self, mask: ArrayLike) -> None:
        chosen = _as_mask(mask)
        self._build("sampling", self._kind, chosen.shape, chosen, False, None, _transform)
        self._single = True


class Hadamard(DCT):
    """The entries at ``mask`` of the orthonormal Hadamard transform, in Sylvester's order."""

    _kind = _core.Transform.hadamard


def flattened(array: NDArray[Any], own_shape: tuple[int, ...]) -> NDArray[Any]:
    """Merges the last axes if they are ``own_shape``."""
    if len(own_shape) > 1 and array.shape[-len(own_shape) :] == own_shape:
        return array.reshape(*array.shape[: -len(own_shape)], math.prod(own_shape))
    return array


def _as_mask(mask: ArrayLike) -> NDArray[np.bool_]:
    values = to_numpy(mask)
    if values.dtype != bool and not np.isin(values, (0, 1)).all():
        raise ValueError(
            "mask must hold only True and False, or 0 and 1; it is not a list of indices"
        )
    return np.array(values, bool, order="C", ndmin=1)


def _filter_of(basis: Wavelet) -> tuple[list[float], int]:
    import pywt

    if basis.name not in pywt.wavelist(kind="discrete"):
        raise ValueError(
            f"there is no wavelet {basis.name!r}; try 'haar', 'db4', 'sym8' or 'coif2'"
        )
    wavelet = pywt.Wavelet(basis.name)
    if not wavelet.orthogonal:
        raise ValueError(f"the wavelet {basis.name!r} is not orthogonal; try 'db4' or 'sym8'")
    return wavelet.rec_lo, 0 if basis.levels is None else as_count("levels", basis.levels)


def _transform(kind: _core.Transform, inverse: bool, values: NDArray[Any]) -> None:
    import scipy.fft

    pair = ("fftn", "ifftn") if kind is _core.Transform.fourier else ("dctn", "idctn")
    result = getattr(scipy.fft, pair[inverse])(values, norm="ortho", overwrite_x=True)
    if not np.may_share_memory(result, values):
        values[...] = result
