"""Reading users' files and writing results. Each format's library is imported on first use."""

from ._arrays import ARRAY_OUTPUTS, COLUMN_MAJOR, ArrayFile, write_arrays
from ._atomic import check_output, writing
from ._audio import AUDIO
from ._images import IMAGES
from ._radio import IQ
from ._recording import Recording, type_by_name
from ._recording_writer import RECORDINGS, check_writable, files_for, write_recording
from ._recordings import read_recording
from .tables import TABLES, Categories, Table, TextColumn, counts_rows, read_table, write_table

__all__ = [
    "ARRAY_OUTPUTS",
    "AUDIO",
    "COLUMN_MAJOR",
    "IMAGES",
    "IQ",
    "RECORDINGS",
    "TABLES",
    "ArrayFile",
    "Categories",
    "Recording",
    "Table",
    "TextColumn",
    "check_output",
    "check_writable",
    "counts_rows",
    "files_for",
    "read_recording",
    "read_table",
    "type_by_name",
    "write_arrays",
    "write_recording",
    "write_table",
    "writing",
]
