"""A finished stage's record of its files. They are published as hard links, so an edit in the result reaches them."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .core.threads import each
from .schema import ENTRIES

_SEAL = "seal.json"
_PROBE_BYTES = 1 << 16  # too large for a file system to keep beside the file's name


def published_files(folder: Path) -> list[str]:
    """The files of a stage or a result that belong to its entries, as paths from it."""
    found = (path for entry in ENTRIES for path in (folder / entry, *(folder / entry).glob("**/*")))
    return sorted(path.relative_to(folder).as_posix() for path in found if path.is_file())


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamps(stage: Path) -> list[int]:
    """A quick sign of whether the files are still as they were a moment ago."""
    return [(stage / name).stat().st_mtime_ns for name in published_files(stage)]


def check_room(folder: Path) -> None:
    """Raise the system's error if the disk is full. Libraries then write short files, or fail in words of their own."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(os.urandom(_PROBE_BYTES))


def seal(stage: Path, notices: Sequence[str]) -> None:
    (stage / _SEAL).write_text(json.dumps({"files": _digests(stage), "notices": notices}))


def sealed_notices(stage: Path) -> list[str] | None:
    """What the stage had to say when it was made; None if it is missing, or if its files have changed since."""
    try:
        record = json.loads((stage / _SEAL).read_bytes())
        return list(record["notices"]) if record["files"] == _digests(stage) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _digests(stage: Path) -> dict[str, str]:
    names = published_files(stage)
    return dict(zip(names, each(digest, (stage / name for name in names)), strict=True))
