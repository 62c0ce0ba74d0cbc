"""Puts a new result in the place of the old one, so that a kill at any moment loses nothing. Standard library only.

No system can rename several entries at once. So the new result is first laid out whole in a folder, whose name then
records how far the swap has come. Any process may finish it, even while another does: a step that is done finds its
source or its target folder gone. `entries` ends with the file that makes a folder a result. That file leaves first and
comes last, so a mixture never passes for a result.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

SCRATCH = "work."  # the start of the names in the cache that the next job deletes
_READY = "cache/ready"  # the new entries are here, and the old ones are on their way in beside them
_CLEARED = "cache/cleared"  # the old entries are out of the result, and the new ones are on their way


def swap(result: Path, new: Path, entries: Sequence[str]) -> None:
    """Make the entries of the folder `new` those of `result`. If the old ones cannot be moved, they stay."""
    ready = new.rename(result / _READY)
    try:
        finish_swap(result, entries)
    except OSError:  # Windows cannot move what another program has open
        if ready.exists():
            for entry in entries:
                _move(ready / f"old-{entry}", result / entry)
            ready.rename(new)
        raise
    except KeyboardInterrupt:
        finish_swap(result, entries)
        raise


def finish_swap(result: Path, entries: Sequence[str]) -> None:
    ready, cleared = result / _READY, result / _CLEARED
    if ready.is_symlink() or cleared.is_symlink():  # not ours
        return
    if ready.is_dir():
        for entry in reversed(entries):
            _move(result / entry, ready / f"old-{entry}")
        _move(ready, cleared)
    if cleared.is_dir():
        for entry in entries:
            _move(cleared / entry, result / entry)
        _move(cleared, spent := scratch_name(cleared.parent))
        shutil.rmtree(spent, ignore_errors=True)


def scratch_name(cache: Path) -> Path:
    """A killed job's solver may write on for a moment, so no name serves twice."""
    return cache / f"{SCRATCH}{os.urandom(4).hex()}"


def _move(source: Path, target: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        source.rename(target)
