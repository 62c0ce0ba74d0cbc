"""Runs the solver in a process of its own. On macOS pycolmap's and torch's OpenMP runtimes can crash in one process."""

from __future__ import annotations

import sys
import typing
from pathlib import Path

from ..core import store
from ..core.values import Solution
from ..events import Advance, Event, Listener, Progress
from ..process.worker import Worker, python, serve
from .requests import SOLUTION_FILE, Request

_REQUEST_FILE = "request.npz"

_kept: Worker | None = None


def keep_solver() -> None:
    """From now on one process serves every call. That saves its start, and holds its memory between calls."""
    global _kept
    _kept = _kept or _solver()


def solve_apart(request: Request, folder: Path, advance: Advance) -> Solution:
    """As `solver.answer`, whose progress and errors it passes on."""
    _ask(request, folder, advance)
    return store.load(Solution, folder / SOLUTION_FILE)


def _ask(request: Request, folder: Path, advance: Advance) -> None:
    def listen(event: Event) -> None:
        if isinstance(event, Progress):
            advance(event.fraction)

    store.save(request, folder / _REQUEST_FILE)
    solver = _kept or _solver()
    try:
        solver.ask([typing.get_args(Request).index(type(request)), folder.absolute()], listen)
        sys.stderr.writelines(f"{line}\n" for line in solver.printed)
    finally:
        if solver is not _kept:
            solver.close()


def _solver() -> Worker:
    return Worker("The camera solver", python(__name__))


def _answer(words: tuple[int, str], listen: Listener) -> None:
    from .solver import answer

    folder = Path(words[1])
    request = store.load(typing.get_args(Request)[words[0]], folder / _REQUEST_FILE)
    (folder / _REQUEST_FILE).unlink()
    answer(request, folder, lambda fraction: listen(Progress("", float(fraction), float(fraction), None)))


if __name__ == "__main__":
    serve(_answer)
