"""Gathers a command's arrays from its arguments."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io import ArrayFile


class Inputs:
    """Arrays by role. One that no argument names is looked for in the first file."""

    def __init__(self, first: str, *usual_names: str, threads: int | None) -> None:
        self._first, self._threads = ArrayFile(first, threads), threads
        self.arrays: dict[str, NDArray[Any]] = {}
        self.sources: dict[str, str] = {}
        self.left_out: list[str] = []
        self.paths: list[Path] = []
        self.only_matrices: set[str] = set()
        self._take(usual_names[0], self._first, self._first.pick(*usual_names))

    def add(self, source: str | None, *usual_names: str) -> bool:
        """Load the role ``usual_names[0]`` from a number or a file; say whether it was found."""
        role = usual_names[0]
        if source is None:
            name = self._first.find(*usual_names)
            if name is not None and f"{self._first.path}:{name}" not in self.sources.values():
                self._take(role, self._first, name)
        elif _is_number(source):
            self.arrays[role] = np.array(float(source))
            self.sources[role] = source
        else:
            file = ArrayFile(source, self._threads)
            self._take(role, file, file.pick(*usual_names))
        return role in self.arrays

    def _take(self, role: str, file: ArrayFile, name: str) -> None:
        self.arrays[role] = file.load(name)
        self.sources[role] = f"{file.path}:{name}"
        self.paths.append(file.path)
        self.left_out += [
            note if str(file.path) in note else f"{note} of {file.path}" for note in file.left_out
        ]
        if file.only_matrices:
            self.only_matrices.add(role)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
