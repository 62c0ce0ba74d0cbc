"""The scene's list of photos: what is in it, how each fared, and its thumbnails."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import bpy
import bpy.utils.previews

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.options import PHOTO_SUFFIXES
from ...backend.setpiece.schema import Camera, LeftOut


def paths_of(scene: Any) -> list[Path]:
    return [Path(photo.path) for photo in scene.setpiece.photos]


def photos_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error


def add(scene: Any, paths: Iterable[Path]) -> str:
    """Add the photos among these files, and say what happened."""
    given = list(dict.fromkeys(paths))
    photos = [path for path in given if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file()]
    if not photos:
        raise InputError("No JPEG or PNG photos were found there.")
    known = set(paths_of(scene))
    new = [path for path in photos if path not in known]
    for path in new:
        photo = scene.setpiece.photos.add()
        photo.name, photo.path = path.name, str(path)
    counts = {"already listed": len(photos) - len(new), "not JPEG or PNG": len(given) - len(photos)}
    return "; ".join([f"Photos added: {len(new)}", *(f"{why}: {count}" for why, count in counts.items() if count)])


def mark(
    scene: Any,
    inputs: Sequence[Path],
    cameras: Sequence[Camera],
    left_out: Sequence[LeftOut],
    result: Path | None = None,
) -> None:
    """Note how each photo fared in a solve of `inputs`. With `result`, its upright plate becomes its thumbnail."""
    outcomes = {camera.name: camera for camera in cameras} | {photo.name: photo for photo in left_out}
    solved = set(map(str, inputs))
    for photo in scene.setpiece.photos:
        parts = Path(photo.path).parts if photo.path in solved else ()
        endings = ("/".join(parts[start:]) for start in range(len(parts)))  # a photo's name is an ending of its path
        match next((outcomes[ending] for ending in endings if ending in outcomes), None):
            case Camera() as camera:
                photo.state, photo.error = "PLACED", -1 if camera.error_px is None else camera.error_px
                photo.camera = camera.name
                photo.plate = str(result / camera.plate) if result else photo.plate
            case LeftOut(reason=reason):
                photo.state, photo.reason = "LEFT_OUT", reason
            case None:
                photo.state = "NEW"


def thumbnail(photo: Any) -> int:
    """An icon, which Blender reads in the background."""
    previews, key = _previews(), photo.plate + photo.path
    if key not in previews:
        previews.load(key, photo.plate if photo.plate and Path(photo.plate).is_file() else photo.path, "IMAGE")
    return previews[key].icon_id


def forget_thumbnails() -> None:
    bpy.utils.previews.remove(_previews())
    _previews.cache_clear()


@functools.cache
def _previews() -> Any:
    return bpy.utils.previews.new()
