"""Tables: which lines and columns hold data, and the libraries that read and write them."""

from ._categories import Categories
from ._clocks import counts_rows, counts_time
from ._reader import TABLES, read_table
from ._table import Table, TextColumn
from ._writer import write_columns, write_table

__all__ = [
    "TABLES",
    "Categories",
    "Table",
    "TextColumn",
    "counts_rows",
    "counts_time",
    "read_table",
    "write_columns",
    "write_table",
]
