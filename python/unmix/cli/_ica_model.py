"""The fits that ``unmix separate`` applies, and keeps as .npz files of plain arrays."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._separate import apply_filters
from ..io import ArrayFile, Recording, write_arrays


@dataclasses.dataclass
class IcaModel:
    """What both kinds of fit share. The version in a file says which kind it holds."""

    version: ClassVar[int]
    channels: list[str]
    mixing: NDArray[Any]
    """``[channels, components]``: how strong each source is in each channel."""

    def sources(self, table: NDArray[Any], threads: int | None) -> NDArray[Any]:
        raise NotImplementedError

    def part_of(self, table: NDArray[Any], chosen: list[int], threads: int | None) -> NDArray[Any]:
        """What these components add to the channels."""
        raise NotImplementedError

    def fits_together(self) -> bool:
        return self.mixing.shape[:-1] == (len(self.channels),)

    def save(self, path: Path) -> None:
        write_arrays(path, {"unmix_ica_version": self.version, **vars(self)})

    @staticmethod
    def load(path: Path) -> "IcaModel":
        file = ArrayFile(str(path))
        if not file.find("unmix_ica_version"):
            raise ValueError(f"{path} was not written by --save-model")
        version = file.load("unmix_ica_version").tolist()
        kind = next((each for each in (Matrices, Filters) if each.version == version), None)
        if kind is None:
            raise ValueError(
                f"{path} has format version {version}, and this unmix reads up to "
                f"{Filters.version}; upgrade unmix"
            )
        fields = [field.name for field in dataclasses.fields(kind)]
        if not all(map(file.find, fields)):
            raise ValueError(f"{path} was not written by --save-model")
        names = [str(name) for name in file.load("channels", numbers=False).ravel()]
        arrays = [file.load(name) for name in fields[1:]]
        model: IcaModel = kind(names, *arrays)
        if not model.fits_together():
            raise ValueError(f"{path} is damaged: its arrays do not fit together")
        if not all(np.isfinite(each).all() for each in arrays):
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


@dataclasses.dataclass
class Matrices(IcaModel):
    """An instantaneous mixture."""

    version = 1
    mean: NDArray[Any]
    unmixing: NDArray[Any]

    def sources(self, table: NDArray[Any], threads: int | None) -> NDArray[Any]:
        sources: NDArray[Any] = (table - self.mean) @ self.unmixing.T
        return sources

    def part_of(self, table: NDArray[Any], chosen: list[int], threads: int | None) -> NDArray[Any]:
        part: NDArray[Any] = (
            (table - self.mean) @ self.unmixing[chosen].T @ self.mixing[:, chosen].T
        )
        return part

    def fits_together(self) -> bool:
        return (
            super().fits_together()
            and self.mean.shape == (len(self.channels),)
            and self.unmixing.shape == self.mixing.shape[::-1]
        )


@dataclasses.dataclass
class Filters(IcaModel):
    """A room."""

    version = 2
    filters: NDArray[Any]
    rate: NDArray[Any]
    """Samples a second, or 0 if the recording did not say."""

    def columns_in(self, recording: Recording) -> list[int]:
        if self.rate and recording.rate and self.rate != recording.rate:
            raise ValueError(
                f"the model's filters are for {self.rate:g} samples a second, and the recording "
                f"has {recording.rate:g}"
            )
        return super().columns_in(recording)

    def sources(self, table: NDArray[Any], threads: int | None) -> NDArray[Any]:
        return apply_filters(self.filters[0], table, threads)

    def part_of(self, table: NDArray[Any], chosen: list[int], threads: int | None) -> NDArray[Any]:
        return apply_filters(self.filters[:, chosen].sum(axis=1), table, threads)

    def fits_together(self) -> bool:
        expected = (*self.mixing.shape, len(self.channels))
        return (
            super().fits_together() and self.filters.shape[:-1] == expected and self.rate.ndim == 0
        )
