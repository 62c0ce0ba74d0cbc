"""Saves a result as a .blend, by running the add-on in a Blender process."""

from __future__ import annotations

import importlib.util
import shutil
import sys
from pathlib import Path

from .errors import InputError
from .faults import KEPT, message
from .worker import Worker

PACKAGE = Path(__file__).parent
Blender = list[str]  # a command that ends where a script's path goes


def find_blender(path: Path | None) -> Blender:
    """The Blender at `path`; else the one on PATH; else this Python, if it has bpy."""
    if path and path.suffix == ".app":
        path = path / "Contents/MacOS/Blender"
    if program := shutil.which(path.absolute() if path and path.exists() else path or "blender"):
        return [program, "--background", "--factory-startup", "--python-exit-code", "1", "--python"]
    if path:
        raise InputError(f"--blender: {path} is not a program.")
    if importlib.util.find_spec("bpy"):
        return [sys.executable, "-P"]
    raise InputError("Saving a .blend needs Blender 4.2 or later. Put it on PATH, or name it with --blender.")


def check_target(target: Path) -> None:
    if target.suffix.lower() != ".blend" or target.is_dir():
        raise InputError(f"--blend takes the name of a .blend file, not {target}.")


class BlendSaver:
    """One Blender, which starts with the first file and saves all that follow."""

    def __init__(self, blender: Blender) -> None:
        addon = PACKAGE / "addon" if (PACKAGE / "addon").exists() else PACKAGE.parents[1] / "addon"  # wheel or checkout
        self._program = blender[0]
        self._worker = Worker("Blender", [*blender, addon / "save_blend.py", "--", PACKAGE.parent])

    def save(self, result: Path, target: Path) -> None:
        """Blender keeps a file that was at `target` as its usual .blend1 backup."""
        try:
            self._worker.ask([result.resolve(), target.resolve()])
        except Exception as error:
            said = " ".join(message(error).removesuffix(KEPT).split()).removeprefix("RuntimeError: ")
            raise InputError(f"The result is in {result}, but {self._program} did not save {target}: {said}") from error

    def close(self) -> None:
        self._worker.close()
