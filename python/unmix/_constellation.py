"""Constellations and their bit labels."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import as_array
from ._repr import even_unfinished


class Constellation:
    """The points a symbol can take: 2, 4, ... 4096 distinct values, used at the scale given.

    A point's index, read most significant bit first, is its bit label.
    """

    def __init__(self, points: ArrayLike) -> None:
        values = as_array("points", points)
        if values.ndim != 1:
            raise ValueError(f"points has shape {values.shape}; it must be one-dimensional")
        self._points = values.astype(np.complex128)
        self._points.flags.writeable = False
        self._native = _core.Constellation(self._points.tolist())

    @property
    def points(self) -> NDArray[np.complex128]:
        """The points, by symbol index."""
        return self._points

    @property
    def bits_per_symbol(self) -> int:
        """The length q of a label."""
        return self._points.size.bit_length() - 1

    @property
    def bits(self) -> NDArray[np.uint8]:
        """The label of each point, ``[2**q, q]``."""
        places = np.arange(self.bits_per_symbol)[::-1]
        return ((np.arange(self._points.size)[:, None] >> places) & 1).astype(np.uint8)

    def __reduce__(self) -> tuple[type["Constellation"], tuple[NDArray[np.complex128]]]:
        return Constellation, (self._points,)

    @even_unfinished
    def __repr__(self) -> str:
        return f"<Constellation of {self._points.size} points>"


def constellation(name: str) -> Constellation:
    """A standard constellation, with unit mean energy.

    The names are ``"bpsk"`` (+1, -1), ``"qpsk"`` and ``"16qam"`` to ``"4096qam"`` (labelled as in
    3GPP TS 38.211), and ``"8psk"`` to ``"4096psk"`` (Gray-labelled).
    """
    if not isinstance(name, str):
        raise TypeError(
            f"modulation is {name!r}; it must be a name such as '16qam', a "
            "Constellation(points), or a list with one of those for each stream"
        )
    return _named(name)


@functools.lru_cache(maxsize=64)
def _named(name: str) -> Constellation:
    return Constellation(_core.Constellation.named(name).points)
