"""A batch's shots as Dask tasks. Only paths and outcomes travel; the files are on storage that all machines share."""

from __future__ import annotations

import socket
import threading
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from ..api import Engine
from ..errors import InputError
from ..events import Listener, Notice
from ..process.faults import KEPT, message
from .one_shot import run_shot
from .values import SUMMARY_JSON, Job, Outcome

# These are a worker's. One shot fills every core, so a worker with many threads still runs one at a time.
_turn = threading.Lock()
_engines: dict[Path | None, Engine] = {}


def on_cluster(
    address: str, jobs: Sequence[Job], output: Path, blend: bool, blender: Path | None, listen: Listener
) -> Generator[Outcome, None, None]:
    """The outcomes as they come. Dask gives the shot of a lost worker to another, which finds its finished stages."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        if not client.nthreads():
            listen(Notice(f"The scheduler at {address} has no workers yet. The shots start when one comes."))
        names = {client.submit(_shot, job, output, blend, blender, pure=False): job.name for job in jobs}
        for future in as_completed(names, loop=client.loop):
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Outcome(names[future], "failed", f"Each worker that took this shot died. {KEPT}")
            except Exception as error:
                outcome = Outcome(names[future], "failed", f"The cluster could not run it: {message(error)}")
            del names[future]  # or the loss of its worker would have it run again
            future.release()
            yield outcome
        if client.status == "running":
            client.run(_rest, on_error="ignore")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask. Install Setpiece with its extra: pip install '.[cluster]'") from None
    if (is_file := address.endswith(".json")) and not Path(address).is_file():
        raise InputError(f"--cluster: the scheduler file {address} does not exist.")
    try:
        return Client(**{"scheduler_file" if is_file else "address": address}, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address}: {error}") from error


def _shot(job: Job, output: Path, blend: bool, blender: Path | None) -> Outcome:
    if not (output / SUMMARY_JSON).exists():
        reason = f"{socket.gethostname()} does not see {output}. Every worker needs the storage at the same path."
        return Outcome(job.name, "failed", reason)
    with _turn:
        engine = _engines.setdefault(blender, Engine(blender))
        return run_shot(engine, job, output / job.name, blend, lambda event: None)


def _rest() -> None:
    """Give a worker's memory back, unless another batch has it at work."""
    if _turn.acquire(blocking=False):
        try:
            while _engines:
                _engines.popitem()[1].close()
        finally:
            _turn.release()
