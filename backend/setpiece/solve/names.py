"""Which photo each camera of a given model belongs to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import pycolmap

from ..core.values import Photo
from ..errors import InputError
from ..ingest.photos import read_pixels

_COMPARED, _SIDE = 3, 512  # photos, and their size, by which two folders of the same names are told apart


def images_of(photos: Sequence[Photo], model: pycolmap.Reconstruction) -> dict[str, pycolmap.Image]:
    """By the photos' names. Those may have gained a folder, since they count from the inputs' common one.

    A file name that only one photo and one camera have is also enough.
    """
    images = {image.name.replace("\\", "/"): image for image in model.images.values() if image.has_pose}
    theirs, ours = (Counter(PurePosixPath(name).name for name in names) for names in (images, (p.name for p in photos)))
    files = {
        file: image for name, image in images.items() if theirs[file := PurePosixPath(name).name] == ours[file] == 1
    }
    by_file = {photo.name: files[photo.path.name] for photo in photos if photo.path.name in files}
    readings: dict[str, dict[Photo, pycolmap.Image]] = {}
    for photo in photos:
        for cut in (0, *(at + 1 for at, letter in enumerate(photo.name) if letter == "/")):
            if photo.name[cut:] in images:
                readings.setdefault(photo.name[:cut], {})[photo] = images[photo.name[cut:]]
    most = max(map(len, readings.values()), default=0)
    fullest = [reading for reading in readings.values() if len(reading) == most] or [{}]
    if len(fullest) > 1 and most > 1:
        if not model.num_points3D():
            first, second = (next(iter(reading)).name for reading in fullest[:2])
            raise InputError(f"The given cameras fit the names of both {first} and {second}. Rename the new photos.")
        fullest.sort(key=lambda reading: _colour_error(reading, model))
    return by_file | {photo.name: image for photo, image in fullest[0].items()}


def _colour_error(reading: dict[Photo, pycolmap.Image], model: pycolmap.Reconstruction) -> float:
    """Between the tie points and the photos that would show them."""
    errors = []
    for photo, image in list(reading.items())[:_COMPARED]:
        pixels, camera = read_pixels(photo, _SIDE), model.cameras[image.camera_id]
        size = np.array(pixels.shape[1::-1])
        for point in image.get_observation_points2D():
            column, row = (point.xy / [camera.width, camera.height] * size).astype(int).clip(0, size - 1)
            errors.append(np.abs(pixels[row, column].astype(int) - model.point3D(point.point3D_id).color).sum())
    return float(np.mean(errors)) if errors else np.inf
