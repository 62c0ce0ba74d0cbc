"""Where results go, and how a .blend finds them again after it has moved."""

from __future__ import annotations

import contextlib
import itertools
import shutil
from pathlib import Path
from typing import Any

import bpy

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.schema import SCENE_FILE

BESIDE_THE_FILE = "//setpiece"
RELEASED = "unfinished"  # the name of a marker file


def absolute(path: str, library: Any = None) -> Path:
    return Path(bpy.path.abspath(path, library=library)).expanduser().resolve()


def stored(path: Path) -> str:
    """The path from the .blend, where there is one on the same drive."""
    if bpy.data.is_saved:
        with contextlib.suppress(ValueError):
            return bpy.path.relpath(str(path), start=str(Path(bpy.data.filepath).parent.resolve()))
    return str(path)


def results_folder(chosen: str) -> Path:
    """The folder that holds every result of this file."""
    folder = chosen or BESIDE_THE_FILE
    if folder.startswith("//") and not bpy.data.is_saved:
        raise InputError("Save this file first, or choose a folder for the results.")
    return absolute(folder)


def claim_folder(parent: Path, name: str) -> Path:
    """A numbered folder that no result and no running job has: a new one, or one that a stopped job released."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return next(folder for number in itertools.count(1) if _claim(folder := parent / f"{name}-{number:03}"))
    except OSError as error:
        raise InputError(f"Cannot keep results in {parent}: {error.strerror}.") from error


def release_folder(folder: Path) -> None:
    """Unless it holds a result, remove it, or leave its finished stages to the next job."""
    with contextlib.suppress(OSError):
        if not any(path.is_file() for path in folder.rglob("*")):
            shutil.rmtree(folder)
        elif not (folder / SCENE_FILE).exists():
            (folder / RELEASED).touch()


def _claim(folder: Path) -> bool:
    try:
        if (folder / RELEASED).exists() and not (folder / SCENE_FILE).exists():
            (folder / RELEASED).unlink()
        else:
            folder.mkdir()
    except (FileExistsError, FileNotFoundError):
        return False
    return True
