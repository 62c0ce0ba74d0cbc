"""Upright, undistorted copies of the photos, without their EXIF."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from ..core.camera import plate_camera, undistort
from ..core.threads import each
from ..core.values import Photo, Solve
from ..events import Advance
from ..ingest.photos import read_pixels
from ..schema import Camera

FOLDER = "plates"


def cameras_of(photos: Sequence[Photo], solve: Solve) -> tuple[Camera, ...]:
    """The solve as `scene.json` has it. A plate's number keeps photos of one name in two folders apart."""
    pinholes = [plate_camera(lens) for lens in solve.lenses]
    return tuple(
        Camera(
            name=(name := photos[placed.photo].name),
            lens=placed.lens,
            world_to_camera=tuple(map(tuple, np.asarray(placed.world_to_camera).tolist())),
            error_px=placed.error_px,
            plate=f"{FOLDER}/{number:03}_{PurePosixPath(name).stem[:60]}.jpg",
            pinhole=pinholes[placed.lens],
            checked=placed.checked,
        )
        for number, placed in enumerate(solve.placed)
    )


def write_plates(
    photos: Sequence[Photo], solve: Solve, cameras: Sequence[Camera], folder: Path, advance: Advance
) -> None:
    def write(index: int) -> None:
        camera, pixels = cameras[index], read_pixels(photos[solve.placed[index].photo])
        plate = Image.fromarray(undistort(pixels, solve.lenses[camera.lens], camera.pinhole))
        plate.save(folder / camera.plate, quality=96, subsampling=0)

    (folder / FOLDER).mkdir()
    for done, _ in enumerate(each(write, range(len(cameras))), 1):
        advance(done / len(cameras))
