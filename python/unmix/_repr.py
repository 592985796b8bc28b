"""Printing an object that a failed call left half made, as debuggers and error reporters do."""

import functools
from collections.abc import Callable
from typing import TypeVar

Instance = TypeVar("Instance")


def even_unfinished(describe: Callable[[Instance], str]) -> Callable[[Instance], str]:
    @functools.wraps(describe)
    def tolerant(self: Instance) -> str:
        try:
            return describe(self)
        except AttributeError:
            return f"<unfinished {type(self).__name__}>"

    return tolerant
