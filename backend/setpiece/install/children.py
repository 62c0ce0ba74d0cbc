"""Runs the set-up's commands, and ends them with it."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.system import NO_WINDOW

_running: set[subprocess.Popen[str]] = set()
_starting = threading.Lock()


class CommandFailed(Exception):
    """The text is the line of the command's output that says most about why."""


def exit_when_stdin_closes() -> None:
    def wait() -> None:
        while os.read(0, 1):
            pass
        with _starting:
            for child in tuple(_running):
                child.kill()
                child.wait()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def lines_of(command: Sequence[str | Path], **variables: str) -> Iterator[str]:
    """The command's output as it comes, which also goes to our log."""
    with _starting:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | variables,
            encoding="utf-8",
            errors="replace",
            creationflags=NO_WINDOW,
        )
        _running.add(child)
    said = []
    with child:
        for line in child.stdout or ():
            print(line, end="", file=sys.stderr)
            said += line.strip().splitlines()
            yield line
    with _starting:
        _running.remove(child)
    if child.returncode:
        if any("Retrying (Retry(total=0" in line for line in said):  # pip then blames a missing version
            raise CommandFailed("The server could not be reached. Check the internet connection.")
        errors = [line.removeprefix("ERROR: ") for line in said if line.startswith("ERROR: ")]
        raise CommandFailed((errors or said or [f"It ended with code {child.returncode}"])[-1])
