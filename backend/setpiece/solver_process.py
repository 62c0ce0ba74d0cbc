"""Runs the solver in a process of its own. On macOS pycolmap's and torch's OpenMP runtimes can crash in one process."""

from __future__ import annotations

import pkgutil
import sys
import typing
from pathlib import Path

from .core import store
from .events import Advance, Event, Listener, Progress
from .worker import Worker, python, serve

_REQUEST_FILE = "request.npz"

_kept: Worker | None = None


def keep_solver() -> None:
    """From now on one process serves every call. That saves its start, and holds its memory between calls."""
    global _kept
    _kept = _kept or _solver()


def run_apart(function: str, request: object, folder: Path, advance: Advance) -> None:
    """Call `function(request, folder, advance)` in another process, and pass on its progress and its errors.

    `function` is a name in this package such as "solve.jobs:solve_photos". The request is a dataclass of the type that
    the function declares. What it finds, it leaves in `folder`.
    """

    def listen(event: Event) -> None:
        if isinstance(event, Progress):
            advance(event.fraction)

    store.save(request, folder / _REQUEST_FILE)
    solver = _kept or _solver()
    try:
        solver.ask([function, folder.absolute()], listen)
        sys.stderr.writelines(f"{line}\n" for line in solver.printed)
    finally:
        if solver is not _kept:
            solver.close()


def _solver() -> Worker:
    return Worker("The camera solver", python(__name__))


def _answer(words: list[str], listen: Listener) -> None:
    function, folder = pkgutil.resolve_name(f"{__package__}.{words[0]}"), Path(words[1])
    request = store.load(typing.get_type_hints(function)["request"], folder / _REQUEST_FILE)
    (folder / _REQUEST_FILE).unlink()
    function(request, folder, lambda fraction: listen(Progress("", float(fraction), float(fraction), None)))


if __name__ == "__main__":
    serve(_answer)
