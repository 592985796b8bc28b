"""The fit that ``unmix separate`` keeps: an .npz file of plain arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..io import ArrayFile, Recording, write_arrays

_VERSION = 1


@dataclass
class IcaModel:
    channels: list[str]
    mean: NDArray[Any]
    unmixing: NDArray[Any]
    mixing: NDArray[Any]

    def save(self, path: Path) -> None:
        write_arrays(path, {"unmix_ica_version": _VERSION, **vars(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        file = ArrayFile(str(path))
        if not all(map(file.find, ("unmix_ica_version", "channels", "mean", "unmixing", "mixing"))):
            raise ValueError(f"{path} was not written by --save-model")
        if (version := file.load("unmix_ica_version").tolist()) != _VERSION:
            raise ValueError(
                f"{path} has format version {version}, and this unmix reads up to {_VERSION}; "
                "upgrade unmix"
            )
        names = [str(name) for name in file.load("channels", numbers=False).ravel()]
        model = cls(names, file.load("mean"), file.load("unmixing"), file.load("mixing"))
        if (
            model.mean.shape != (len(names),)
            or model.mixing.shape[:-1] != (len(names),)
            or model.unmixing.shape != model.mixing.shape[::-1]
        ):
            raise ValueError(f"{path} is damaged: its arrays do not fit together")
        if not all(np.isfinite(each).all() for each in (model.mean, model.unmixing, model.mixing)):
            raise ValueError(f"{path} is damaged: it holds a NaN or an infinity")
        return model

    def columns_in(self, recording: Recording) -> list[int]:
        """Where the recording has the channels of the fit."""
        if recording.names == self.channels or len(recording.paths) == len(self.channels) > 1:
            return list(range(len(self.channels)))
        try:
            return [recording.index_of(name) for name in self.channels]
        except ValueError as error:
            raise ValueError(f"the model was fitted on other channels: {error}") from None
