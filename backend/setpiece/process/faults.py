"""Faults of the machine, each as one plain message. Standard library only."""

from __future__ import annotations

import errno
import re
import sys
import threading

from ..errors import InputError
from ..result.swap import IN_USE

KEPT = "Finished stages are kept for the next run."
# torch, OpenCV, OpenBLAS, LLVM, the loader and the threads each report a lack of memory in words of their own.
NO_MEMORY = re.compile(
    r"MemoryError|bad[_ ]alloc|out of memory|(not enough|insufficient|allocate) memory|memory allocation"
    r"|failed to map segment|cannot map zero-fill|can't start new thread|thread creation failed",
    re.IGNORECASE,
)

_a_thread_starved = threading.Event()


class Crashed(RuntimeError):
    """A process of ours ended without an answer. The text is a whole message."""


def watch_threads() -> None:
    """A thread that runs out of memory says nothing, and takes the blame for the error that this causes elsewhere."""

    def hook(fault: threading.ExceptHookArgs) -> None:
        if is_out_of_memory(fault.exc_value):
            _a_thread_starved.set()
        else:
            threading.__excepthook__(fault)

    _a_thread_starved.clear()
    threading.excepthook = hook


def memory_cap() -> float | None:
    """The gigabytes that `ulimit -v` allows this process and its children."""
    if sys.platform == "win32":
        return None
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if cap == resource.RLIM_INFINITY else cap / 1e9


def is_out_of_memory(error: BaseException | None) -> bool:
    if error is None or isinstance(error, InputError | KeyboardInterrupt):
        return False
    here = isinstance(error, MemoryError) or bool(NO_MEMORY.search(str(error)))
    return here or _a_thread_starved.is_set() or is_out_of_memory(error.__cause__ or error.__context__)


def is_expected(error: BaseException) -> bool:
    """Whether its message says it all. Anything else is a bug, and needs its traceback."""
    return isinstance(error, InputError | Crashed | OSError | KeyboardInterrupt) or is_out_of_memory(error)


def message(error: BaseException) -> str:
    if isinstance(error, InputError | Crashed):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return f"Stopped. {KEPT}"
    if is_out_of_memory(error):
        return f"There is not enough memory. Allow more, or use a lower --quality or fewer photos. {KEPT}"
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"The disk is full{place}. Free some space. {KEPT}"
        if error.errno in IN_USE:
            remedy = "If another program has it open, close it there and run again; if not, check its permissions."
            return f"{error.strerror.rstrip('.')}{place}. {remedy} {KEPT}"
        return f"{error.strerror}{place}. {KEPT}"
    return f"{type(error).__name__}: {error}"
