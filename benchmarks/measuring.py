"""The time of a call, and the time and memory of a command with all its processes."""

from __future__ import annotations

import contextlib
import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # the peak of the resident memory
    finished: bool


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measured(*words: object, patience: float = math.inf) -> Cost:
    """Runs Python with these arguments, for at most `patience` seconds. Exits if it fails."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            if time.perf_counter() - start > patience:
                job.kill()
                return Cost(patience, peak / 1e9, False)
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(process.memory_info().rss for process in (job, *job.children(recursive=True))))
            time.sleep(0.1)
    if job.returncode:
        sys.exit(job.returncode)
    return Cost(time.perf_counter() - start, peak / 1e9, True)
