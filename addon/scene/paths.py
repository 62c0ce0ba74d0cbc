"""Where results go, and how a .blend finds them again after it has moved."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import bpy
from bpy.types import Library, bpy_struct

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.schema import SCENE_FILE

BESIDE_THE_FILE = "//setpiece"
UNFINISHED = ".unfinished"  # the name of a marker file


def absolute(path: str, library: Library | None = None) -> Path:
    return Path(bpy.path.abspath(path, library=library)).expanduser().resolve()


def given(path: str | os.PathLike[str]) -> Path:
    """A path from the user, which may start with Blender's `//`."""
    if os.fspath(path).startswith("//") and not bpy.data.is_saved:
        raise InputError(f"Save this file first: {path} is a path from the .blend.")
    full = Path(bpy.path.abspath(os.fspath(path))).expanduser()
    return full.resolve() if full.is_dir() else full.parent.resolve() / full.name  # a link's own name may be its number


def stored(path: Path, blend: Path | None = None) -> str:
    """The path from the .blend, by default the open one, where there is one on the same drive."""
    if file := blend or bpy.data.filepath:
        with contextlib.suppress(ValueError):
            return bpy.path.relpath(str(path), start=str(Path(file).parent.resolve()))
    return str(path)


def replace_path(owner: bpy_struct, name: str, path: str | bytes) -> None:
    """Blender saves a path's whole buffer, in which the end of a longer path would still stand."""
    filler = "_" * cast(bpy.types.StringProperty, owner.bl_rna.properties[name]).length_max
    setattr(owner, name, filler if isinstance(path, str) else filler.encode())
    setattr(owner, name, path)


def results_folder(chosen: str) -> Path:
    """The folder that holds every result of this file."""
    folder = chosen or BESIDE_THE_FILE
    if folder.startswith("//") and not bpy.data.is_saved:
        raise InputError("Save this file first, or choose a folder for the results.")
    return absolute(folder)


def held_folder() -> Path:
    """Where images that have no file are written for the engine. Blender deletes it when it quits."""
    return Path(bpy.app.tempdir).resolve() / "setpiece-images"


def numbered_folders(parent: Path, name: str) -> Iterator[Path]:
    return (parent / f"{name}-{number:03}" for number in itertools.count(1))


@dataclass(frozen=True)
class Claim:
    """A folder, held by a lock that the system lifts however Blender ends."""

    folder: Path
    marker: BinaryIO

    def release(self) -> None:
        """Unless it holds a result, remove it, or leave its finished stages to the next job."""
        self.marker.close()
        with contextlib.suppress(OSError):
            if (self.folder / SCENE_FILE).exists():
                (self.folder / UNFINISHED).unlink()
            elif not any(path.is_file() and path.name != UNFINISHED for path in self.folder.rglob("*")):
                shutil.rmtree(self.folder)


def claim_folder(parent: Path, name: str) -> Claim:
    """A numbered folder that no result and no running job has: a new one, or one whose job was stopped or died."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return next(claim for folder in numbered_folders(parent, name) if (claim := _claim(folder)))
    except OSError as error:
        raise InputError(f"Cannot keep results in {parent}: {error.strerror}.") from error


def _claim(folder: Path) -> Claim | None:
    try:
        folder.mkdir()
        new = True
    except FileExistsError:
        new = False
        if (folder / SCENE_FILE).exists() or not os.access(folder / UNFINISHED, os.W_OK):
            return None
    marker = (folder / UNFINISHED).open("ab")
    if _lock(marker) or new:  # some network drives have no locks
        return Claim(folder, marker)
    marker.close()
    return None


def _lock(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
