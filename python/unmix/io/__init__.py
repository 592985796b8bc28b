"""Reading users' files and writing results. Each format's library is imported on first use."""

from ._arrays import ARRAY_OUTPUTS, ArrayFile, write_arrays
from ._atomic import check_output, replacing
from ._categories import Categories
from ._columns import TextColumn
from ._formats import AUDIO, IMAGES, IQ
from ._recording import Recording, type_by_name
from ._recordings import (
    RECORDINGS,
    check_writable,
    files_for,
    read_recording,
    write_recording,
)
from ._table_writer import write_table
from ._tables import TABLES, Table, read_table

__all__ = [
    "ARRAY_OUTPUTS",
    "AUDIO",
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
    "files_for",
    "read_recording",
    "read_table",
    "replacing",
    "type_by_name",
    "write_arrays",
    "write_recording",
    "write_table",
]
