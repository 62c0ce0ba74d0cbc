"""Runs a batch's shots, and keeps its summary up to date."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import filelock

from ..api import AnyPath, Engine, absolute, located
from ..errors import InputError
from ..events import Listener
from ..export.blend import find_blender
from .one_shot import run_shot
from .summary import refuse_other_summaries, write_summary
from .values import Job, Outcome, check_names


def run_batch(
    jobs: Iterable[Job],
    output: AnyPath,
    *,
    blend: bool = True,
    blender: AnyPath | None = None,
    cluster: str | None = None,
    listen: Listener = lambda event: None,
    on_outcome: Callable[[Outcome], None] = lambda outcome: None,
) -> list[Outcome]:
    """Make `output/NAME` for each job, and give the outcomes in the jobs' order. A shot that fails raises nothing.

    `cluster` is a Dask scheduler's address or scheduler file. `listen` hears the progress of local shots only.
    """
    folder, program = absolute(output), Path(blender) if blender else None
    shots = [replace(job, inputs=tuple(map(absolute, job.inputs)), options=located(job.options)) for job in jobs]
    _check(shots, folder)
    if cluster:
        from .cluster import on_cluster

        runs = on_cluster(cluster, shots, folder, blend, program, listen)
    else:
        if blend:
            find_blender(program)
        runs = _here(shots, folder, blend, program, listen)
    outcomes = {job.name: Outcome(job.name, "waiting") for job in shots}
    with _hold(folder), contextlib.closing(runs):
        write_summary(folder, list(outcomes.values()))
        for outcome in runs:
            outcomes[outcome.name] = outcome
            with contextlib.suppress(OSError):  # a disk that one shot filled may have room for the next
                write_summary(folder, list(outcomes.values()))
            on_outcome(outcome)
        write_summary(folder, list(outcomes.values()))
    return list(outcomes.values())


def _check(jobs: Sequence[Job], output: Path) -> None:
    if not jobs:
        raise InputError("The batch has no shots.")
    check_names(jobs)
    refuse_other_summaries(output)
    results = {(output / job.name).resolve() for job in jobs}
    for path in (path for job in jobs for path in job.inputs):
        if (real := path.resolve()) in results or (real.parent in results and not real.is_dir()):
            raise InputError(f"A result would go where {path} is. Choose another folder for the results.")


def _hold(output: Path) -> contextlib.AbstractContextManager[object]:
    try:
        output.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(output / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another batch is writing to {output}.") from None
    except OSError as error:
        raise InputError(f"{output} cannot be used for the results: {error.strerror}.") from error


def _here(
    jobs: Sequence[Job], output: Path, blend: bool, blender: Path | None, listen: Listener
) -> Generator[Outcome, None, None]:
    with Engine(blender) as engine:
        for job in jobs:
            yield run_shot(engine, job, output / job.name, blend, listen)
