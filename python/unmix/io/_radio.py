"""Complex samples: raw I and Q, SigMF recordings, and BART's .cfl."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._limits import require_within_limit
from ._source import Loaders, Source

_IQ_TYPES = {
    ".cf32": "<f4",
    ".fc32": "<f4",
    ".cfile": "<f4",
    ".cf64": "<f8",
    ".cs16": "<i2",
    ".sc16": "<i2",
    ".cs8": "i1",
    ".cu8": "u1",
}
RAW_IQ = tuple(_IQ_TYPES)
SIGMF = (".sigmf-meta", ".sigmf-data", ".sigmf")
IQ = (*RAW_IQ, *SIGMF)
BART = (".cfl", ".hdr")


def read_iq(source: Source) -> Loaders:
    """Interleaved little-endian I and Q, of the type that the suffix names."""

    def load() -> NDArray[Any]:
        kind, size = np.dtype(_IQ_TYPES[source.path.suffix.lower()]), source.path.stat().st_size
        if size % (2 * kind.itemsize):
            raise ValueError(f"its {size} bytes are not a whole number of {kind} pairs")
        require_within_limit(size if kind.kind == "f" else size * 4 // kind.itemsize)
        parts = np.fromfile(source.path, kind).astype(np.result_type(kind, np.float32), copy=False)
        if kind.kind != "f":  # Full scale is 1, as in SigMF.
            parts *= 2.0 ** (1 - 8 * kind.itemsize)
            parts -= kind.kind == "u"
        return parts.view(np.result_type(parts, np.complex64))

    return {source.path.stem: load}


def read_sigmf(source: Source) -> Loaders:
    """``[samples]``, or ``[samples, channels]``."""
    import sigmf

    def load() -> NDArray[Any]:
        # It warns of a last sample that is not whole, and of annotations past the end.
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            recording = sigmf.fromfile(source.path)
        if any(each.category is UserWarning for each in caught):
            source.note_cut()
        require_within_limit(8 * recording.sample_count * recording.num_channels)
        source.rate = recording.get_global_field("core:sample_rate")
        headers = [each.get("core:header_bytes", 0) for each in recording.get_captures()]
        if sum(headers) == recording.data_offset:
            return np.asarray(recording.read_samples())
        recording.data_offset = 0  # Each capture's place already allows for the headers.
        return np.concatenate([*map(recording.read_samples_in_capture, range(len(headers)))])

    return {source.path.stem: load}


def read_cfl(source: Source) -> Loaders:
    """In MATLAB's order, and like MATLAB without the trailing dimensions of 1."""

    def load() -> NDArray[Any]:
        lines = source.path.with_suffix(".hdr").read_bytes().splitlines()
        if b"# Dimensions" not in lines[:-1]:
            raise ValueError("its .hdr file has no line '# Dimensions'")
        shape = [*map(int, lines[lines.index(b"# Dimensions") + 1].split())]
        while len(shape) > 2 and shape[-1] == 1:
            shape.pop()
        data = source.path.with_suffix(".cfl")
        if (size := data.stat().st_size) != 8 * math.prod(shape):
            raise ValueError(
                f"it has {size} bytes, and its shape {shape} takes {8 * math.prod(shape)}"
            )
        return np.asarray(np.memmap(data, "<c8", "r", shape=tuple(shape), order="F"))

    return {source.path.stem: load}
