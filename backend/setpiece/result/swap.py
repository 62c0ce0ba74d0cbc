"""Puts a new result in the place of the old one, so that neither a kill nor a power cut loses anything.

No system can rename several entries at once. So the new result is first laid out whole in a folder, whose name then
records how far the swap has come. Any process may finish it, even while another does: a step that is done finds its
source or its target folder gone. `entries` ends with the file that makes a folder a result. That file leaves first and
comes last, so a mixture never passes for a result. Standard library only.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

SCRATCH = "work."  # the start of the names in the cache that the next job deletes
_READY = "cache/ready"  # the new entries are here, and the old ones are on their way in beside them
_CLEARED = "cache/cleared"  # the old entries are out of the result, and the new ones are on their way
IN_USE = (errno.EACCES, errno.EPERM, errno.EBUSY)  # Windows' sharing and lock violations arrive as the first
PAUSES = tuple(0.01 * 2**step for step in range(9))  # five seconds in all; a virus scanner lets go well within them


def swap(result: Path, new: Path, entries: Sequence[str]) -> None:
    """Make the entries of the folder `new` those of `result`. If the old ones cannot be moved, they stay."""
    flush_folders(*new.glob("**"))
    patiently(new.rename, ready := result / _READY)
    try:
        finish_swap(result, entries)
    except OSError:  # Windows cannot move what another program has open
        if ready.exists():
            for entry in entries:
                _move(ready / f"old-{entry}", result / entry)
            _move(ready, new)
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
        flush_folders(result)
        _move(cleared, spent := scratch_name(cleared.parent))
        shutil.rmtree(spent, ignore_errors=True)


def drop_swap(result: Path) -> None:
    """Beside a whole result, a swap has not begun or is over. To begin it now would drop any edit made since."""
    for name in (_READY, _CLEARED):
        _move(result / name, scratch_name((result / name).parent))


def scratch_name(cache: Path) -> Path:
    """A killed job's solver may write on for a moment, so no name serves twice."""
    return cache / f"{SCRATCH}{os.urandom(4).hex()}"


def patiently(change: Callable[[Path], object], path: Path) -> None:
    """Virus scanners and network shares briefly refuse to rename, delete or write what is new."""
    for pause in (*PAUSES, None):
        try:
            change(path)
            return
        except OSError as error:
            if pause is None or error.errno not in IN_USE:
                raise
            time.sleep(pause)


def link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:  # exFAT and some network drives have no hard links
        flush(shutil.copyfile(source, target))


def write_new(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    flush(path)


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old bytes or the new, also after a kill, a power cut or on a full disk."""
    part = path.with_name(f".{path.name}.part")
    try:
        write_new(part, data)
        patiently(part.replace, path)
    except OSError as error:
        part.unlink(missing_ok=True)
        error.filename = str(path)
        raise


def flush(file: Path) -> None:
    """A rename can reach the disk before the file's contents do, which a power cut then leaves empty."""
    patiently(_sync, file)


def flush_folders(*folders: Path) -> None:
    """Force the names in them to the disk, where the system can: Windows and some shares cannot."""
    for folder in folders:
        with contextlib.suppress(OSError):
            _sync(folder, os.O_RDONLY)


def _sync(path: Path, mode: int = os.O_RDWR) -> None:
    """Windows flushes only what is open for writing."""
    opened = os.open(path, mode)
    try:
        os.fsync(opened)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the file system has no such thing
            raise
    finally:
        os.close(opened)


def _move(source: Path, target: Path) -> None:
    try:
        patiently(source.rename, target)
    except FileNotFoundError:
        pass
    except OSError:
        for file in filter(Path.is_file, source.glob("**/*")):
            file.rename(file)  # where Windows blamed the folder, this fails for the very file that is open
        raise
