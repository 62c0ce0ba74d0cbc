"""A child process that tells of its work in events, and ends when Blender does."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...backend.setpiece.core.system import NO_WINDOW
from ...backend.setpiece.errors import InputError

GRACE_SECONDS = 2  # for a process to end its own children, before it is killed
_NOT_INHERITED = ("PYTHON", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_", "BLENDER_", "OCIO", "VIRTUAL_ENV", "__PYVENV")


@dataclass(frozen=True)
class Command:
    words: list[str]
    folder: Path | None = None  # to run in
    variables: dict[str, str] = field(default_factory=dict)  # beside those that it inherits


def clean_environment(variables: Mapping[str, str], blender: str) -> dict[str, str]:
    """Without what would lead the child to Blender's modules or libraries. `blender` is its program, if it has one."""
    clean = {name: value for name, value in variables.items() if not name.upper().startswith(_NOT_INHERITED)}
    if blender and "PATH" in clean:  # Windows finds libraries on PATH, where Blender puts its own subfolders
        home = Path(blender).parent
        entries = [entry for entry in clean["PATH"].split(os.pathsep) if home not in Path(entry).parents]
        if (runtime := home / "blender.crt").is_dir():  # on a new Windows, the only vcruntime140.dll to start Python
            entries.append(str(runtime))
        clean["PATH"] = os.pathsep.join(entries)
    return clean


class Process:
    """Its output goes to files, which can be read without a thread and without ever blocking either side."""

    def __init__(self, command: Command, blender: str, scratch: str) -> None:
        self._files = Path(tempfile.mkdtemp(prefix="setpiece-", dir=scratch or None))
        self._read = 0
        self._kill_at: float | None = None
        try:
            with (self._files / "out").open("wb") as out, (self._files / "log").open("wb") as log:
                self._child = subprocess.Popen(
                    command.words,
                    stdin=subprocess.PIPE,  # the tether: the system closes it however Blender ends
                    stdout=out,
                    stderr=log,
                    cwd=command.folder,
                    env=clean_environment(os.environ, blender) | command.variables,
                    creationflags=NO_WINDOW | getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
                )
        except OSError as error:
            shutil.rmtree(self._files)
            raise InputError(f"Cannot start {command.words[0]}: {error.strerror}.") from error
        if hasattr(os, "setpriority"):  # the engine fills every core, and Blender must not have to queue behind it
            with contextlib.suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, self._child.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)

    def exit_code(self) -> int | None:
        if self._kill_at and time.monotonic() > self._kill_at:
            self._child.kill()
        return self._child.poll()

    def new_lines(self) -> list[str]:
        with (self._files / "out").open("rb") as out:
            out.seek(self._read)
            whole, newline, _ = out.read().rpartition(b"\n")
        self._read += len(whole + newline)
        return whole.decode(errors="replace").splitlines()

    def stop(self) -> None:
        if self._child.stdin:
            self._child.stdin.close()
        self._kill_at = self._kill_at or time.monotonic() + GRACE_SECONDS

    def close(self) -> str:
        """Tidy up after it has ended, and give what it wrote to its error stream."""
        self.stop()
        log = (self._files / "log").read_text(encoding="utf-8", errors="replace")
        shutil.rmtree(self._files, ignore_errors=True)
        return log
