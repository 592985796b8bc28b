"""Reading and writing long tables, beside pandas at its defaults, on all cores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from harness import Native, Row, memory_taken, race, selected
from unmix.io import read_table, write_arrays

_COLUMNS = 16
_BYTES = 500e6


def long_tables(native: Native) -> Iterator[Row]:
    """One row in 200 has an empty cell."""
    for name, decimals in selected([("5 decimals", 5), ("17 digits", 20)]):
        random = np.random.default_rng(0)
        frame = pd.DataFrame(random.normal(0, 30, (20_000, _COLUMNS)).round(decimals))
        frame.iloc[::200, 3] = np.nan
        header, rows = frame.add_prefix("x").to_csv(index=False).split("\n", 1)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            path.write_text(f"{header}\n" + rows * int(_BYTES / len(rows)))
            yield _read(f"Reading 500 MB, {name}", path)


def _read(case: str, path: Path) -> Row:
    megabytes, _ = memory_taken(lambda: read_table(path))
    ours, peer = race(lambda: read_table(path), lambda: pd.read_csv(path), rounds=5)
    note = f"memory {megabytes * 1e6 / path.stat().st_size:.1f}x the file"
    return Row(case, ours, f"pandas {pd.__version__}", peer, 3, note)


def writing(native: Native) -> Iterator[Row]:
    values = np.random.default_rng(0).normal(size=(200_000, _COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        ours, peer = race(
            lambda: write_arrays(path, {"x": values}),
            lambda: pd.DataFrame(values).to_csv(path, index=False),
        )
    yield Row("Writing 63 MB", ours, f"pandas {pd.__version__}", peer, note="ours includes fsync")


SECTIONS = [long_tables, writing]
