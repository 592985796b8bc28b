"""Reading users' files and writing results. Each format's library is imported on first use."""

from ._arrays import ArrayFile, write_arrays
from ._atomic import check_output, replacing

__all__ = ["ArrayFile", "check_output", "replacing", "write_arrays"]
