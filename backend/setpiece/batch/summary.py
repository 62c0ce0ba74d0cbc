"""A batch's summary, as JSON for programs and as text for people."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from .. import __version__
from ..errors import InputError
from ..result.manifest import is_blank
from ..result.swap import write_whole
from ..result.wording import counted, printable, without_home
from .values import SUMMARY_JSON, SUMMARY_TEXT, Job, Outcome

_FORMAT = "setpiece-batch-1"
_STATUSES = ("done", "skipped", "failed", "waiting")


def refuse_other_summaries(output: Path) -> None:
    if (output / SUMMARY_JSON).exists() and is_blank(output / SUMMARY_JSON):  # after a power cut
        return
    if found := [output / name for name in (SUMMARY_JSON, SUMMARY_TEXT) if (output / name).exists()]:
        try:
            is_ours = json.loads((output / SUMMARY_JSON).read_bytes())["format"] == _FORMAT
        except (OSError, ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise InputError(f"{found[0]} is not part of a Setpiece batch's summary. Choose another folder.")


def write_summary(output: Path, outcomes: Sequence[Outcome]) -> None:
    outcomes = [
        replace(one, reason=one.reason and without_home(one.reason), notices=tuple(map(without_home, one.notices)))
        for one in outcomes
    ]
    counts = Counter[str](outcome.status for outcome in outcomes)
    data = {"format": _FORMAT, "setpiece": __version__} | {status: counts[status] for status in _STATUSES}
    shots = {"shots": [asdict(outcome) for outcome in outcomes]}
    text = json.dumps(data | shots, indent=1, default=lambda path: path.relative_to(output).as_posix())
    write_whole(output / SUMMARY_JSON, f"{text}\n".encode())
    write_whole(output / SUMMARY_TEXT, "\n".join([total(outcomes), "", *table(outcomes, outcomes), ""]).encode())


def total(outcomes: Sequence[Outcome]) -> str:
    counts = Counter[str](outcome.status for outcome in outcomes)
    return f"{counted(len(outcomes), 'shot')}: {', '.join(f'{counts[s]} {s}' for s in _STATUSES if counts[s])}."


def table(outcomes: Sequence[Outcome], among: Sequence[Job | Outcome]) -> list[str]:
    """A line for each shot, with its notices below it."""
    width = max(len(printable(shot.name)) for shot in among)
    lines = []
    for outcome in outcomes:
        seconds = f"{outcome.seconds:.0f} s" if outcome.status in ("done", "failed") else ""
        start = f"{printable(outcome.name):{width}}  {outcome.status:7} {seconds:>7}  "
        lines.append(printable(start + (outcome.reason or outcome.made)).rstrip())
        lines += [" " * len(start) + printable(notice) for notice in outcome.notices]
    return lines
