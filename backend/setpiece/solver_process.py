"""Runs the solver in a process of its own. On macOS pycolmap's and torch's OpenMP runtimes can crash in one process."""

from __future__ import annotations

import pkgutil
import subprocess
import sys
import typing
from pathlib import Path

from .core import store
from .errors import InputError
from .events import Advance, Failed, Progress, from_line, to_line
from .tether import exit_when_input_closes

_REQUEST_FILE = "request.npz"


def run_apart(function: str, request: object, folder: Path, advance: Advance) -> None:
    """Call `function(request, folder, advance)` in another process, and pass on its progress and its InputError.

    `function` is a name in this package such as "solve.jobs:solve_photos". The request is a dataclass of the type that
    the function declares. What it finds, it leaves in `folder`.
    """
    store.save(request, folder / _REQUEST_FILE)
    command = [sys.executable, "-P", "-m", __name__, function, str(folder.absolute())]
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


def _serve(name: str, folder: Path) -> None:
    exit_when_input_closes()
    function = pkgutil.resolve_name(f"{__package__}.{name}")

    def advance(fraction: float) -> None:
        print(to_line(Progress("", fraction, fraction, None)), flush=True)

    try:
        function(store.load(typing.get_type_hints(function)["request"], folder / _REQUEST_FILE), folder, advance)
    except InputError as error:
        print(to_line(Failed(str(error))), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]))
