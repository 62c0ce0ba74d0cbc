"""One pool of threads for kernels that release the GIL. Work is split the same way on every machine."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES, 8)  # each may hold a photo and its cost volume, so more would cost memory
_PIECES = 16
_NAME = "setpiece"
_pool = ThreadPoolExecutor(WORKERS, _NAME)


def each(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` over the pool, in order. A worker that calls it does the work itself."""
    if threading.current_thread().name.startswith(_NAME):
        return map(function, items)
    if isinstance(items, Sequence):  # a paged list's values are fetched only when their turn comes
        return _pool.map(lambda index: function(items[index]), range(len(items)))
    return _pool.map(function, items)


def few_at_a_time(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`each` for large results: it runs no further ahead of its reader than there are workers."""
    for start in range(0, len(items), WORKERS):
        yield from each(function, items[start : start + WORKERS])


def spread(kernel: Callable[..., None], count: int, *arguments: Any, least: int = 1) -> None:
    """Run `kernel(start, stop, *arguments)` over pieces of `range(count)`. Under `least` are not worth a thread."""
    step = max(least, -(-count // _PIECES))
    apply = each if count > step else map
    list(apply(lambda start: kernel(start, min(start + step, count), *arguments), range(0, count, step)))
