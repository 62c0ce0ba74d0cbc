"""Runs the solver in a process of its own. On macOS pycolmap's and torch's OpenMP runtimes can crash in one process."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .core import store
from .core.values import Photo
from .errors import InputError
from .events import Advance, Failed, Progress, from_line, to_line
from .tether import exit_when_input_closes

SOLVE_FILE = "solve.npz"
_REQUEST_FILE = "request.npz"


@dataclass(frozen=True)
class _Request:
    photos: tuple[Photo, ...]
    cameras: Path | None


def run_solver(photos: Sequence[Photo], cameras: Path | None, folder: Path, advance: Advance) -> None:
    """Leave SOLVE_FILE and colmap/ in `folder`."""
    store.save(_Request(tuple(photos), cameras), folder / _REQUEST_FILE)
    command = [sys.executable, "-P", "-m", __name__, str(folder.absolute())]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", errors="replace"
    ) as child:
        assert child.stdout
        try:
            for event in map(from_line, child.stdout):
                if isinstance(event, Failed):
                    raise InputError(event.text)
                if isinstance(event, Progress):
                    advance(event.fraction)
            if child.wait():
                raise RuntimeError(f"The camera solver stopped with code {child.returncode}.")
        finally:
            child.kill()
    (folder / _REQUEST_FILE).unlink()


def _serve(folder: Path) -> None:
    exit_when_input_closes()
    from .export.colmap import write_colmap
    from .solve.cameras import adopt, solve

    def advance(fraction: float) -> None:
        print(to_line(Progress("", fraction, fraction, None)), flush=True)

    request = store.load(_Request, folder / _REQUEST_FILE)
    try:
        solved = adopt(request.photos, request.cameras, advance) if request.cameras else solve(request.photos, advance)
    except InputError as error:
        print(to_line(Failed(str(error))), flush=True)
        return
    write_colmap(request.photos, solved, folder / "colmap")
    store.save(solved, folder / SOLVE_FILE)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
