"""Working on a stream of frames side by side, in memory that does not depend on its length."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ...core.threads import WORKERS

T = TypeVar("T")
R = TypeVar("R")


def streamed(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, a few items ahead of its reader. It has threads of its own, since the reader may need the shared ones."""
    coming = deque[Future[R]]()
    with ThreadPoolExecutor(WORKERS) as pool:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > WORKERS:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
