"""Where results go, and how a .blend finds them again after it has moved."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Any

import bpy

from ...backend.setpiece.errors import InputError

BESIDE_THE_FILE = "//setpiece"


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
    """Make a numbered folder that no earlier result has."""
    for number in itertools.count(1):
        folder = parent / f"{name}-{number:03}"
        try:
            parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
        except OSError as error:
            raise InputError(f"Cannot keep results in {parent}: {error.strerror}.") from error
    return folder
