"""Work on the blocks of a long table, on several threads."""

import collections
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from ..._arguments import thread_count

if TYPE_CHECKING:
    from concurrent.futures import Future

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 8  # One thread reads or writes the file, and keeps up with no more.


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """In order. Unlike an executor's ``map``, it holds only a few items at a time."""
    from concurrent.futures import ThreadPoolExecutor

    count = min(thread_count(threads), _MOST_THREADS)
    with ThreadPoolExecutor(count) as pool:
        waiting: collections.deque[Future[Result]] = collections.deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > count + 1:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
