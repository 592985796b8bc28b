"""Audio, through libsndfile."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._atomic import writing
from ._limits import require_within_limit
from ._source import Loaders, Source

AUDIO = (".wav", ".flac", ".ogg")
# libsndfile reads what there is of a cut file, and says so only in its log.
_CUT = re.compile(
    r"^data : (?!4294967295|2147483647|0 )\d+ \(should be"  # Those three stand for "unknown".
    r"|frame count \d+ does not match|lacks an end-of-stream|Junk after the last page",
    re.M,
)
_LARGEST_WAV = 2**32 - 2**10


def read_audio(source: Source) -> Loaders:
    import soundfile

    def load() -> NDArray[Any]:
        with soundfile.SoundFile(source.path) as file:
            require_within_limit(4 * file.frames * file.channels)
            try:
                samples = np.asarray(file.read(dtype="float32"))
            except soundfile.LibsndfileError:
                raise ValueError("it is cut short or damaged") from None
            source.rate = file.samplerate
            if not len(samples):
                raise ValueError("its header counts no samples, as when a recorder is cut off")
            if len(samples) < file.frames or _CUT.search(file.extra_info):
                source.note_cut()
            sizes = re.search(r"^Length : (\d+)\nRIFF : (\d+)$", file.extra_info, re.M)
            if sizes and int(sizes[1]) > int(sizes[2]) + 4096:  # Less may be a tag.
                source.left_out.append(f"the end of {source.path}, which its header does not count")
        return samples

    return {source.path.stem: load}


def write_audio(path: Path, values: NDArray[Any], rate: int) -> None:
    """It is encoded in memory, as libsndfile ignores a failure to write its last blocks."""
    import soundfile

    kind = path.suffix[1:].upper()
    subtype = {"WAV": "FLOAT", "FLAC": "PCM_24"}.get(kind)
    kind = "RF64" if kind == "WAV" and 4 * values.size > _LARGEST_WAV else kind
    encoded = io.BytesIO()
    try:
        with soundfile.SoundFile(encoded, "w", rate, values.shape[1], subtype, format=kind) as file:
            for first in range(0, len(values), 4096):  # The Vorbis encoder crashes on long blocks.
                file.write(values[first : first + 4096])
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"cannot write {values.shape[1]} channels to {path}: {error.error_string}"
        ) from None
    with writing(path) as stream:
        stream.write(encoded.getbuffer())
