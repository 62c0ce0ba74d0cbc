"""A shot in metres: from the markers in its frames and its set photos, or else from those photos' GPS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera.view import resize
from ..core.values import Photo, Solution, Solve
from ..errors import InputError
from ..events import Advance
from ..ingest.footage.reading import mask_reader, read_footage
from ..ingest.pictures import shrunk
from .gps import by_gps
from .markers.cameras import to_scale
from .markers.detection import LONG_SIDE, Markers, Picture, find_markers, pictures_of
from .shot.cameras import solve_shot
from .shot.request import ShotRequest
from .upright import moved

_FRAMES = 40  # that are searched for markers, spread over the shot


def solve_shot_to_scale(
    request: ShotRequest, folder: Path, advance: Advance
) -> tuple[tuple[Photo, ...], Solve, Solution]:
    """As `solve_shot`. Markers are looked for first, so that a job without any ends early."""
    names: list[str] = []
    seen = find_markers(_pictures(request, names)) if request.marker_size and not request.cameras else None
    photos, whole, solution = solve_shot(request, folder, advance)
    if seen and not (solution.parallax or request.photos):
        raise InputError("The camera only turns, so markers cannot give a scale. Leave --marker-size out.")
    if seen:
        change, source = to_scale(whole, _among(seen, names, photos), request.marker_size), "markers"
    elif not request.cameras and (found := by_gps(photos, whole)):
        change, source = found, "gps"
    else:
        return photos, whole, solution
    poses = change.moved(np.array([frame.world_to_camera for frame in solution.frames])).tolist()
    frames = tuple(
        replace(frame, world_to_camera=tuple(map(tuple, pose)))
        for frame, pose in zip(solution.frames, poses, strict=True)
    )
    solve = replace(moved(solution.solve, change), scale=source)
    return photos, moved(whole, change), replace(solution, solve=solve, frames=frames)


def _pictures(request: ShotRequest, names: list[str]) -> Iterator[Picture]:
    """Some frames, and then the set photos. Their names are added to `names`, which their indices count along."""
    footage, mask_of = request.footage, mask_reader(request.masks, request.footage)
    size = footage.width, footage.height
    for index, still in enumerate(read_footage(footage, lambda notice: None)):
        if index % (1 + footage.count // _FRAMES) == 0:
            names.append(still.name)
            yield len(names) - 1, resize(still.grey(), *shrunk(size, LONG_SIDE)), mask_of(still), size
    yield from pictures_of(request.photos, len(names))
    names += [photo.name for photo in request.photos]


def _among(seen: Markers, names: list[str], photos: tuple[Photo, ...]) -> Markers:
    """With indices into `photos` for those into `names`."""
    index = {photo.name: number for number, photo in enumerate(photos)}
    return replace(seen, photo=np.array([index.get(name, -1) for name in names])[seen.photo])
