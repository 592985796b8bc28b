"""The reader for each suffix, and those of NumPy's own formats."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._audio import AUDIO, read_audio
from ._edf import EDF, read_edf
from ._hdf5 import read_hdf5
from ._images import IMAGES, read_image
from ._limits import require_within_limit
from ._matlab import read_mat
from ._radio import BART, RAW_IQ, SIGMF, read_cfl, read_iq, read_sigmf
from ._source import Loaders, Source


def read_npy(source: Source) -> Loaders:
    return {source.path.stem: lambda: np.asarray(np.lib.format.open_memmap(source.path, mode="r"))}


def read_npz(source: Source) -> Loaders:
    import zipfile

    path = source.path

    def load(member: zipfile.ZipInfo) -> NDArray[Any]:
        require_within_limit(member.file_size)
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if {"format.npy", "shape.npy", "data.npy"} < {each.filename for each in members}:
        import scipy.sparse

        require_within_limit(sum(each.file_size for each in members))
        return {path.stem: lambda: scipy.sparse.load_npz(path)}
    return {each.filename.removesuffix(".npy"): functools.partial(load, each) for each in members}


READERS: dict[str, Callable[[Source], Loaders]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    **dict.fromkeys((".h5", ".hdf5"), read_hdf5),
    **dict.fromkeys(EDF, read_edf),
    **dict.fromkeys(RAW_IQ, read_iq),
    **dict.fromkeys(SIGMF, read_sigmf),
    **dict.fromkeys(BART, read_cfl),
    **dict.fromkeys(AUDIO, read_audio),
    **dict.fromkeys(IMAGES, read_image),
}
