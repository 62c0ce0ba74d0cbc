"""Saves a result as a .blend, by running the add-on in a Blender process."""

from __future__ import annotations

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from .errors import InputError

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
    raise InputError("--blend needs Blender 4.2 or later. Put it on PATH, or name it with --blender.")


def save_blend(blender: Blender, result: Path, target: Path) -> None:
    """Blender keeps a file that was at `target` as its usual .blend1 backup."""
    addon = PACKAGE / "addon" if (PACKAGE / "addon").exists() else PACKAGE.parents[1] / "addon"  # wheel or checkout
    before = target.stat().st_mtime_ns if target.exists() else None
    command: list[str | Path] = [
        *blender,
        addon / "save_blend.py",
        "--",
        PACKAGE.parent,
        result.resolve(),
        target.resolve(),
    ]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode or not target.is_file() or target.stat().st_mtime_ns == before:
        said = (done.stderr.strip() or f"it ended with code {done.returncode}").splitlines()[-1]
        raise InputError(f"The result is in {result}, but {blender[0]} did not save {target}: {said}")
