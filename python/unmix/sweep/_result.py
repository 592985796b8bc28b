"""A sweep's table."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class SweepResult:
    """A row for each point and method. ``NAME_low`` and ``NAME_high`` bound a 95% interval."""

    rows: list[dict[str, Any]]
    settings: dict[str, Any]

    def column(self, name: str, method: str | None = None) -> NDArray[Any]:
        """One figure of every row, or of one method's."""
        methods = [*dict.fromkeys(row["method"] for row in self.rows)]
        for kind, wanted, held in (("column", name, self.rows[0]), ("method", method, methods)):
            if wanted is not None and wanted not in held:
                raise ValueError(f"there is no {kind} {wanted!r}; there are {', '.join(held)}")
        return np.array([row[name] for row in self.rows if method in (None, row["method"])])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .json, or a table such as .csv, atomically."""
        import json

        from ..io import write_table, writing

        if Path(path).suffix.lower() != ".json":
            write_table(Path(path), list(self.rows[0]), (list(row.values()) for row in self.rows))
            return
        with writing(Path(path)) as stream:
            stream.write(
                json.dumps({"settings": self.settings, "rows": self.rows}, indent=1).encode()
            )

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw .pdf, .svg or .png: curves, or the phase transition if rate and density vary."""
        from ..plot.sweeps import draw

        draw(self, Path(path))
