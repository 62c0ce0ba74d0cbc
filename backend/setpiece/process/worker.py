"""A child process that answers one request after another, and never outlives its parent. Standard library only.

Requests and answers are lines of JSON on the child's standard input and output.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..core.system import NO_WINDOW
from ..errors import InputError
from ..events import Event, Listener
from .faults import KEPT, NO_MEMORY, Crashed, is_out_of_memory, memory_cap, watch_threads
from .lifetime import children, end, exit_when_input_closes
from .lines import from_line, to_line

ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # our own threads fill the cores, and OpenBLAS's would spin beside them
# In UTF-8 mode, unless a Unix locale has another encoding: a child must spell file names as its parent does.
PYTHON = (sys.executable, "-P", "-X", "utf8" if sys.getfilesystemencoding() == "utf-8" else "utf8=0")
_ANSWER = "setpiece-answer "
_ERRORS = {kind.__name__: kind for kind in (InputError, Crashed, MemoryError, OSError, RuntimeError)}


def python(module: str) -> list[str]:
    return [*PYTHON, "-m", module]


class Worker:
    """The process starts with the first request, and again with the next one after a fault."""

    def __init__(self, title: str, command: Sequence[str | Path]) -> None:
        self._title, self._command = title, command
        self._child: subprocess.Popen[str] | None = None
        self.printed: deque[str] = deque(maxlen=200)  # what its libraries said during the last request

    def ask(self, request: object, listen: Listener = lambda event: None) -> None:
        """Pass on its events until it is done, and raise what it raised."""
        try:
            error = self._exchange(request, listen)
        except BaseException:
            self.close()
            raise
        if error:
            if not isinstance(error, InputError):  # it may be in no state to go on
                self.close()
            raise error

    def close(self) -> None:
        if child := self._child:
            self._child = None
            end(child)
            assert child.stdout
            child.stdout.close()

    def start(self) -> subprocess.Popen[str]:
        """Unless it is running."""
        if self._child is None or self._child.poll() is not None:
            self.close()
            self._child = self._start()
        return self._child

    def _exchange(self, request: object, listen: Listener) -> Exception | None:
        child = self.start()
        assert child.stdin and child.stdout
        self.printed.clear()
        with contextlib.suppress(OSError):  # if it has died, its output says why
            print(json.dumps(request, default=os.fspath), file=child.stdin, flush=True)
        for line in child.stdout:
            if line.startswith(_ANSWER):
                return _rebuilt(*answer) if (answer := json.loads(line.removeprefix(_ANSWER))) else None
            if event := from_line(line):
                listen(event)
            elif line.strip():
                self.printed.append(line.rstrip())
        return self._death(child.wait())

    def _start(self) -> subprocess.Popen[str]:
        child = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | ONE_BLAS_THREAD,
            encoding="utf-8",
            errors="replace",
            creationflags=NO_WINDOW,
        )
        children.add(child)
        return child

    def _death(self, code: int) -> Exception:
        if said := next(filter(NO_MEMORY.search, self.printed), None):
            return MemoryError(said)
        if code == -9:
            return Crashed(f"{self._title} was killed, which the system does when memory runs out. {KEPT}")
        how = signal.strsignal(-code) if code < 0 else f"code {code}"
        if code < 0 and (cap := memory_cap()):
            return Crashed(f"{self._title} crashed ({how}), most likely as memory is capped at {cap:.1f} GB. {KEPT}")
        lines = [line for line in self.printed if not line.startswith((" ", "PC: "))]  # less a stack trace
        last = f": {lines[-1].rstrip('.')}" if lines else ""
        return Crashed(f"{self._title} ended unexpectedly ({how}){last}. {KEPT}")


def serve(answer: Callable[[Any, Listener], object], prepare: Callable[[], None] = lambda: None) -> NoReturn:
    """The child's side. It calls `prepare` at once, and then `answer(request, listen)` for each request."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too, which decides
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    exit_when_input_closes(requests.put)
    with contextlib.suppress(Exception):  # whatever is wrong comes up again in an answer
        prepare()

    def listen(event: Event) -> None:
        _send(to_line(event))

    while True:
        fault = None
        watch_threads()
        try:
            answer(json.loads(requests.get()), listen)
        except Exception as error:
            fault = _flattened(error)
        _send(_ANSWER + json.dumps(fault))


def _send(line: str) -> None:
    sys.stdout.write(f"\n{line}\n")  # a library may have left a line of its own unfinished
    sys.stdout.flush()


def _flattened(error: Exception) -> tuple[str, list[Any], str]:
    kind, arguments = "RuntimeError", list[Any]([f"{type(error).__name__}: {error}"])
    if isinstance(error, InputError | Crashed):
        kind, arguments = "Crashed" if isinstance(error, Crashed) else "InputError", [str(error)]
    elif is_out_of_memory(error):
        kind = "MemoryError"
    elif isinstance(error, OSError):
        kind, arguments = "OSError", [error.errno, error.strerror or str(error), error.filename and str(error.filename)]
    elif type(error) is RuntimeError:
        arguments = [str(error)]
    return kind, arguments, "".join(traceback.format_exception(error))


def _rebuilt(kind: str, arguments: list[Any], trace: str) -> Exception:
    error = _ERRORS[kind](*arguments)
    if kind == "RuntimeError":
        error.add_note(trace)
    return error
