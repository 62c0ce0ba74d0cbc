"""Which photo each camera of a given model belongs to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import pycolmap

from ...core.values import Photo
from ...errors import InputError
from ..sequences import PHOTO_SUFFIXES
from .orientation import QUARTERS, colour_errors

_COMPARED = 3  # photos, by which two folders of the same names are told apart


def images_of(photos: Sequence[Photo], model: pycolmap.Reconstruction) -> dict[str, pycolmap.Image]:
    """By the photos' names. Those may have gained a folder, since they count from the inputs' common one.

    The end of a name that only one photo and one camera have is also enough, in any format of picture.
    """
    images = {image.name.replace("\\", "/"): image for image in model.images.values() if image.has_pose}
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
    found = {photo.name: image for photo, image in fullest[0].items()}
    paths = {photo.name: "/".join(photo.path.parts[-3:]) for photo in photos}
    for loose, depth in ((loose, depth) for loose in (False, True) for depth in (1, 2, 3)):
        ours, theirs = _endings(paths, depth, loose), _endings({name: name for name in images}, depth, loose)
        taken = {image.image_id for image in found.values()}
        shared = [(ours[end], images[theirs[end]]) for end in sorted(ours.keys() & theirs.keys())]
        found = {name: image for name, image in shared if image.image_id not in taken} | found
    return found


def _endings(paths: dict[str, str], depth: int, loose: bool) -> dict[str, str]:
    """The names by their paths' last parts, where no other has the same. `loose` passes over case and format."""

    def ending(path: PurePosixPath) -> str:
        bare = path.with_suffix("") if loose and path.suffix.lower() in PHOTO_SUFFIXES else path
        return "/".join(part.casefold() if loose else part for part in bare.parts[-depth:])

    endings = {name: ending(PurePosixPath(path)) for name, path in paths.items()}
    counts = Counter(endings.values())
    return {end: name for name, end in endings.items() if counts[end] == 1}


def _colour_error(reading: dict[Photo, pycolmap.Image], model: pycolmap.Reconstruction) -> float:
    some = [(photo, image) for photo, image in reading.items() if image.num_points3D][:_COMPARED]
    return float(np.mean([min(colour_errors(*one, model, list(QUARTERS))) for one in some] or np.inf))
