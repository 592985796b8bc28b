"""Writing recordings, whatever their format."""

from pathlib import Path

import numpy as np

from ._arrays import write_arrays
from ._audio import AUDIO, write_audio
from ._edf import EDF
from ._edf_writer import write_edf
from ._images import IMAGES, TIFF, write_png, write_tiff
from ._mne_files import write_fif
from ._recording import Recording
from .tables import TABLES, write_columns

RECORDINGS = (*AUDIO, *EDF, ".fif", ".png", *TIFF, *TABLES, ".npy", ".npz", ".mat")


def files_for(path: Path, channels: int) -> list[Path]:
    """Images take a file for each channel."""
    if path.suffix.lower() != ".png":
        return [path]
    return [path.with_stem(f"{path.stem}-{index}") for index in range(channels)]


def check_writable(path: Path, recording: Recording) -> None:
    suffix = path.suffix.lower()
    if suffix in IMAGES and recording.image_shape is None:
        raise ValueError(f"{path} is an image, but the inputs are not")
    if suffix == ".fif" and recording.raw is None:
        raise ValueError(f"{path} is written only from one FIF, EEGLAB or BrainVision file")
    if suffix in EDF and recording.raw is not None and (recording.rate or 0) % 1:
        raise ValueError(
            f"{path} needs a whole number of samples a second, not {recording.rate:g}; write .fif"
        )
    if suffix in (*AUDIO, *EDF) and np.isnan(recording.values).any():
        raise ValueError(f"the data have missing values, which {path} cannot hold; write .npy")
    if suffix in (*AUDIO, *EDF) and (recording.rate is None or np.iscomplexobj(recording.values)):
        raise ValueError(f"{path} needs real signals and their rate; give --rate, or write .npy")


def write_recording(
    path: Path, recording: Recording, *, keeps_scale: bool, threads: int | None = None
) -> None:
    """Unless it ``keeps_scale``, each channel of audio is brought to just under full scale."""
    suffix, values = path.suffix.lower(), recording.values
    if suffix in IMAGES:
        pages = values.T.reshape(-1, *recording.image_shape or ())
        depth = recording.image_depth if keeps_scale else None
        if suffix in TIFF:
            write_tiff(path, pages, depth)
        else:
            for file, page in zip(files_for(path, len(pages)), pages, strict=True):
                write_png(file, page, depth)
    elif suffix in AUDIO:
        peaks = np.maximum(abs(values).max(axis=0), 1e-30) / 0.9
        scale = max(peaks.max() * 0.9, 1) if keeps_scale else peaks
        write_audio(path, values / scale, round(recording.rate or 0))
    elif suffix == ".fif":
        write_fif(path, recording, keeps_scale)
    elif suffix in EDF:
        write_edf(path, recording, keeps_scale)
    elif recording.transposed:
        write_arrays(path, {"x": values.T}, threads)
    elif suffix in TABLES:
        clocks = {
            name: each for name, each in recording.clocks.items() if name not in recording.names
        }
        write_columns(path, [*clocks, *recording.names], [*clocks.values(), *values.T], threads)
    else:
        write_arrays(path, {"x": values})
