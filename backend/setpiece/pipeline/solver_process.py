"""Runs the solver in a process of its own. On macOS pycolmap's and torch's OpenMP runtimes can crash in one process.

This module loads no library until it is asked, so that the two processes can load theirs side by side.
"""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from ..events import Advance, Event, Listener, Progress
from ..process.worker import Worker, python, serve
from ..result.guards import CACHE

if TYPE_CHECKING:
    from ..core.values import Solution
    from .requests import Request

_REQUEST_FILE = "request.npz"

_solver = Worker("The camera solver", python(f"{__package__}.solver_process"))
_keep = False


@contextlib.contextmanager
def solver_ready(result: Path, keep: bool = False) -> Iterator[None]:
    """Starts it ahead of a job that is likely to need it. If kept, it holds its memory and serves the next too."""
    global _keep
    _keep = keep
    if not any((result / CACHE).glob("solve-*")):
        _solver.start()
    try:
        yield
    finally:
        _release()


def solve_apart(request: Request, folder: Path, advance: Advance) -> Solution:
    """As `solver.answer`, whose progress and errors it passes on."""
    from .requests import load_solution

    _ask(request, folder, advance)
    return load_solution(folder)


def _ask(request: Request, folder: Path, advance: Advance) -> None:
    from ..core import store
    from .requests import Request

    def listen(event: Event) -> None:
        if isinstance(event, Progress):
            advance(event.fraction)

    store.save(request, folder / _REQUEST_FILE)
    try:
        _solver.ask([get_args(Request).index(type(request)), folder.absolute()], listen)
        sys.stderr.writelines(f"{line}\n" for line in _solver.printed)
    finally:
        _release()


def _release() -> None:
    if not _keep:
        _solver.close()


def _answer(words: tuple[int, str], listen: Listener) -> None:
    from ..core import store
    from .requests import Request
    from .solver import answer

    folder = Path(words[1])
    request = store.load(get_args(Request)[words[0]], folder / _REQUEST_FILE)
    (folder / _REQUEST_FILE).unlink()
    answer(request, folder, lambda fraction: listen(Progress("", float(fraction), float(fraction), None)))


def _load() -> None:
    gc.disable()  # it would search all that is loaded again and again
    from . import solver  # noqa: F401

    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    serve(_answer, _load)
