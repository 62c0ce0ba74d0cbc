"""A result in words, for the terminal and for a batch's summary. Standard library only."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..schema import SCALES, LeftOut, Scene

_NAMED = 5  # a longer list of names ends in a count


def printable(text: str) -> str:
    """File names can hold line breaks and a terminal's control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def without_home(text: str) -> str:
    """With ~ for the home folder, whose path holds the user's name. This is for text that goes into files."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises for a farm's user who has none
    for folder in (home, home.resolve()) if len(home.parts) > 1 else ():
        spelled = r"[\\/]+".join(map(re.escape, folder.as_posix().split("/")))  # a repr doubles backslashes
        text = re.sub(rf"(?<![\w~.\\/]){spelled}(?![\w-]|\.\w)", "~", text, flags=re.IGNORECASE * (os.name == "nt"))
    return text


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def made(scene: Scene) -> str:
    parts = []
    if shot := scene.shot:
        numbers = f"{shot.frames[0].number} to {shot.frames[-1].number} at {shot.fps:.5g} fps"
        parts.append(f"a shot of {counted(len(shot.frames), 'frame')} ({numbers})")
    parts += [counted(len(scene.cameras), "camera")] if scene.cameras else []
    parts += [counted(scene.mesh.triangles, "triangle")] if scene.mesh else []
    parts += [counted(scene.splats.count, "splat")] if scene.splats else []
    parts += [f"in metres {SCALES[scene.scale]}"] if scene.scale in SCALES else []
    return ", ".join(parts)


def unchecked(scene: Scene) -> list[str]:
    """A line on the cameras that may be degrees off, if there are any."""
    if not (names := [camera.name for camera in scene.cameras if not camera.checked]):
        return []
    return [f"The photos do not confirm {counted(len(names), 'camera')}: {listed(names)}."]


def left_out(photos: Sequence[LeftOut]) -> list[str]:
    return [f"Left out {photo.name}: {photo.reason}" for photo in photos]


def diverted(asked: Path, saved: Path) -> list[str]:
    """A line on a .blend that was saved under another name, if it was."""
    text = f"{asked.name} may have been edited, so it is left as it is. The new result is in {saved.name}."
    return [text] if saved != asked else []
