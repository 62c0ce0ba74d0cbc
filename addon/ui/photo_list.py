"""The scene's list of photos and its shot: what is in it, how each fared, and its thumbnails."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import bpy
import bpy.utils.previews
from bpy.types import Image, Scene

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.ingest.sequences import (
    PHOTO_SUFFIXES,
    VIDEO_SUFFIXES,
    frames_of,
    is_footage,
    is_pattern,
    numbered,
    pattern_of,
)
from ...backend.setpiece.schema import Camera, LeftOut, Shot
from ..scene import held_images
from ..scene.paths import held_folder
from ..scene.settings import settings_of
from .properties import SetpiecePhoto


def path_of(photo: SetpiecePhoto) -> Path:
    return held_folder() / photo.path if photo.held else Path(photo.path)


def paths_of(scene: Scene) -> list[Path]:
    return [path_of(photo) for photo in settings_of(scene).photos]


def files_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error


def add(scene: Scene, paths: Iterable[Path]) -> str:
    """Add the photos among these files, and say what happened. A video counts only where there is no photo."""
    given = list(dict.fromkeys(paths))
    photos = [path for path in given if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file()]
    videos = [path for path in given if path.suffix.lower() in VIDEO_SUFFIXES]
    if not photos and len(videos) == 1:
        return add_shot(scene, videos[0])
    if not photos:
        raise InputError("A result has one shot: choose one video." if videos else "No photos were found there.")
    known = set(paths_of(scene))
    new = [path for path in photos if path not in known]
    for path in new:
        photo = settings_of(scene).photos.add()
        photo.name, photo.path = path.name, str(path)
    counts = {
        "already listed": len(photos) - len(new),
        "videos, which Add Shot takes": len(videos),
        "not photos": len(given) - len(photos) - len(videos),
    }
    return "; ".join([f"Photos added: {len(new)}", *(f"{why}: {count}" for why, count in counts.items() if count)])


def add_shot(scene: Scene, file: Path) -> str:
    """From a video or any frame of a sequence. It takes the place of the list's shot, at the top."""
    footage = pattern_of(file) if file.suffix.lower() in PHOTO_SUFFIXES else file
    if not is_footage(footage) or not (len(frames_of(footage)) > 1 if is_pattern(footage) else footage.is_file()):
        raise InputError(f"{file.name} is neither a video nor a frame of a numbered sequence.")
    photos = settings_of(scene).photos
    if photos and photos[0].is_shot:
        photos.remove(0)
    shot = photos.add()
    shot.name, shot.path, shot.is_shot = footage.name, str(footage), True
    shot.plate = str(next(iter(frames_of(footage).values()))) if is_pattern(footage) else ""
    photos.move(len(photos) - 1, 0)
    settings_of(scene).active_photo = 0
    return f"The shot is {footage.name}"


def add_image(scene: Scene, image: Image) -> None:
    """One that has no file, and is written out for each job."""
    photos = settings_of(scene).photos
    if not any(photo.image == image for photo in photos):
        name = held_images.name_for(image, {photo.name for photo in photos})
        photo = photos.add()
        photo.name, photo.path, photo.image, photo.held = name, name, image, True


def write_held_images(scene: Scene) -> None:
    for photo in settings_of(scene).photos:
        if photo.held and not photo.image:
            raise InputError(f"The image of {photo.name} has been deleted. Take it off the list.")
        if photo.held:
            held_images.write(photo.image, photo.path)


def mark(
    scene: Scene,
    inputs: Sequence[Path],
    cameras: Sequence[Camera],
    left_out: Sequence[LeftOut],
    result: Path | None = None,
    shot: Shot | None = None,
) -> None:
    """Note how each photo fared in a solve of `inputs`. With `result`, its upright plate becomes its thumbnail."""
    outcomes = {camera.name: camera for camera in cameras} | {photo.name: photo for photo in left_out}
    solved = set(inputs)
    for photo, path in zip(settings_of(scene).photos, paths_of(scene), strict=True):
        parts = path.parts if path in solved else ()
        endings = ("/".join(parts[start:]) for start in range(len(parts)))  # a photo's name is an ending of its path
        match next((outcomes[ending] for ending in endings if ending in outcomes), None):
            case _ if photo.is_shot and parts and shot and result:
                errors = [frame.error_px for frame in shot.frames if frame.error_px is not None]
                photo.state, photo.error = "PLACED", sum(errors) / len(errors) if errors else -1
                photo.camera, photo.plate = shot.name, str(result / numbered(shot.plate, shot.frames[0].number))
            case Camera() as camera:
                photo.state = "PLACED" if camera.checked else "UNCHECKED"
                photo.camera, photo.error = camera.name, -1 if camera.error_px is None else camera.error_px
                photo.plate = str(result / camera.plate) if result else photo.plate
            case LeftOut(reason=reason):
                photo.state, photo.reason = "LEFT_OUT", reason
            case None:
                photo.state = "NEW"


def thumbnail(photo: SetpiecePhoto) -> int:
    """An icon, which Blender reads in the background."""
    previews, key = _previews(), photo.plate + photo.path
    if photo.image and not photo.plate:
        return bpy.types.UILayout.icon(photo.image)
    if key not in previews:
        file = photo.plate if photo.plate and Path(photo.plate).is_file() else photo.path
        previews.load(key, file, "MOVIE" if Path(file).suffix.lower() in VIDEO_SUFFIXES else "IMAGE")
    return previews[key].icon_id


def forget_thumbnails() -> None:
    bpy.utils.previews.remove(_previews())
    _previews.cache_clear()


@functools.cache
def _previews() -> bpy.utils.previews.ImagePreviewCollection:
    return bpy.utils.previews.new()
