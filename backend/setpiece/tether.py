"""Ends this process with the one that started it."""

from __future__ import annotations

import os
import sys
import threading
import time


def exit_when_input_closes() -> None:
    """The system closes a dead parent's end of a pipe however it died, on every platform."""
    pipe = os.dup(sys.stdin.fileno())
    # On Windows a pending read of standard input blocks any library that loads and looks at it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def watch() -> None:
        while os.read(pipe, 1024):
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
