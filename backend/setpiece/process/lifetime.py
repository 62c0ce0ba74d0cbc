"""Ends this process with the one that started it, and its children with it. Standard library only."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable

GRACE_SECONDS = 1  # for a child to end its own children, before it is killed

children: set[subprocess.Popen[str]] = set()  # each is tethered to this process by its standard input


def end(child: subprocess.Popen[str]) -> None:
    assert child.stdin
    with contextlib.suppress(OSError):
        child.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    child.kill()
    child.wait()
    children.discard(child)


def exit_when_input_closes(on_line: Callable[[bytes], None] = lambda line: None) -> None:
    """The system closes a dead parent's end of a pipe however it died, on every platform."""
    pipe = os.fdopen(os.dup(sys.stdin.fileno()), "rb", buffering=0)
    # On Windows a pending read of standard input blocks any library that loads and looks at it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def watch() -> None:
        try:
            for line in pipe:
                on_line(line)
            for child in tuple(children):
                child.kill()
                child.wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
