"""A result in words, for the terminal and for a batch's summary. Standard library only."""

from __future__ import annotations

from collections.abc import Sequence

from .schema import LeftOut, Scene

_NAMED = 5  # a longer list of names ends in a count


def printable(text: str) -> str:
    """File names can hold line breaks and a terminal's control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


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
    return ", ".join(parts)


def unchecked(scene: Scene) -> list[str]:
    """A line on the cameras that may be degrees off, if there are any."""
    if not (names := [camera.name for camera in scene.cameras if not camera.checked]):
        return []
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return [f"No match could check {counted(len(names), 'camera')}: {', '.join(names[:_NAMED])}{more}."]


def left_out(photos: Sequence[LeftOut]) -> list[str]:
    return [f"Left out {photo.name}: {photo.reason}" for photo in photos]
