"""What a batch is asked to do, and how each shot ended."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import InputError
from ..options import Options

SUMMARY_JSON, SUMMARY_TEXT = "summary.json", "summary.txt"
MAX_NAME_BYTES = 240  # file systems allow 255, and a .blend adds its endings


@dataclass(frozen=True)
class Job:
    """One shot."""

    name: str  # of its result folder and its .blend
    inputs: tuple[Path, ...]
    options: Options = field(default_factory=Options)


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Literal["done", "skipped", "failed", "waiting"]  # skipped: an earlier run finished it
    reason: str | None = None  # why it failed
    result: Path | None = None
    blend: Path | None = None
    made: str = ""  # for people, such as "12 cameras, 300,000 triangles"
    notices: tuple[str, ...] = ()
    seconds: float = 0.0


def folded(name: str) -> str:
    """Equal for names that are one folder on Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def check_names(jobs: Iterable[Job]) -> None:
    taken: dict[str, str] = {}
    for name in (job.name for job in jobs):
        if re.search(r"^\.|^\s*$|[/\\\0]|^\w:", name) or len(name.encode(errors="replace")) > MAX_NAME_BYTES:
            raise InputError(f"{name!r} cannot be a shot's name, which becomes the name of one visible folder.")
        if folded(name) in (SUMMARY_JSON, SUMMARY_TEXT):
            raise InputError(f"{name!r} cannot be a shot's name, as it is the summary's.")
        if folded(name) in taken:
            raise InputError(f"Two shots have one name: {taken[folded(name)]!r} and {name!r}. Give each its own.")
        taken[folded(name)] = name
