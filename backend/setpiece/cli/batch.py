"""`setpiece batch`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..batch.finding import find_jobs
from ..batch.running import run_batch
from ..batch.summary import table, total
from ..batch.values import SUMMARY_TEXT, Job, Outcome
from ..events import Event, Listener, Notice, Progress
from ..options import ABOUT
from ..result.wording import printable
from .terminal import Terminal


def run(words: argparse.Namespace, listen: Listener) -> int:
    """0 if every shot has its result, else 1."""
    given = {name: tuple(value) if name == "box" else value for name, value in vars(words).items() if name in ABOUT}
    jobs = [job for job in find_jobs(words.source, listen, **given) if not _only_holds(job, words.output)]
    if words.list:
        for job in jobs:
            line = printable(f"{job.name}: {', '.join(map(str, job.inputs))}")
            print(line.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
        return 0
    terminal, ended = Terminal(keep_bars=False), []

    def show(event: Event) -> None:
        if isinstance(event, Progress) or (words.cluster and isinstance(event, Notice)):  # outcomes repeat the rest
            terminal(event)

    def tell(outcome: Outcome) -> None:
        ended.append(outcome)
        count = f"[{len(ended):{len(str(len(jobs)))}}/{len(jobs)}] "
        first, *notices = table([outcome], jobs)
        terminal.say(count + first, *(" " * len(count) + line for line in notices))

    how = {"blend": not words.no_blend, "blender": words.blender, "cluster": words.cluster}
    try:
        outcomes = run_batch(jobs, words.output, **how, listen=show, on_outcome=tell)
    finally:
        terminal.say()
    terminal.say(f"{total(outcomes)} The summary is {words.output / SUMMARY_TEXT}.")
    return int(any(outcome.status == "failed" for outcome in outcomes))


def _only_holds(job: Job, output: Path) -> bool:
    """Among the shots may lie a folder that was made for the results."""
    folder = job.inputs[0].resolve()
    return output.resolve().is_relative_to(folder) and folder.is_dir() and all(map(Path.is_dir, folder.glob("[!.]*")))
