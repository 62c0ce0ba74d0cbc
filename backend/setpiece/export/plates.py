"""Upright, undistorted copies of the photos, without their EXIF."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from ..camera.maps import Plate
from ..camera.undistort import plate_camera, undistort
from ..core.arrays import Bools, UInt8
from ..core.threads import each
from ..core.values import Photo, Solve
from ..events import Advance
from ..ingest.photos import read_mask, read_pixels
from ..schema import FULL_FRAME_MM, Camera, Lens

FOLDER = "plates"


def cameras_of(photos: Sequence[Photo], solve: Solve, sensor_mm: float = FULL_FRAME_MM) -> tuple[Camera, ...]:
    """The solve as `scene.json` has it. A plate's number keeps photos of one name in two folders apart."""
    pinhole = functools.cache(plate_camera)
    return tuple(
        Camera(
            name=(name := photos[placed.photo].name),
            lens=placed.lens,
            world_to_camera=tuple(map(tuple, np.asarray(placed.world_to_camera).tolist())),
            error_px=placed.error_px,
            plate=f"{FOLDER}/{number:03}_{PurePosixPath(name).stem[:60]}.jpg",
            pinhole=pinhole(solve.lenses[placed.lens], photos[placed.photo].focal_locked),
            sensor_mm=sensor_mm,
            checked=placed.checked,
        )
        for number, placed in enumerate(solve.placed)
    )


def write_plate(pixels: UInt8, ignored: Bools | None, lens: Lens, camera: Camera, folder: Path) -> None:
    plate = Plate.of(camera, folder)
    plate.path.parent.mkdir(exist_ok=True)
    Image.fromarray(undistort(pixels, lens, camera.pinhole)).save(plate.path, quality=96, subsampling=0)
    if ignored is not None:
        plate.mask.parent.mkdir(exist_ok=True)
        Image.fromarray(undistort(~ignored * np.uint8(255), lens, camera.pinhole)).save(plate.mask, compress_level=1)


def write_plates(
    photos: Sequence[Photo], solve: Solve, cameras: Sequence[Camera], folder: Path, advance: Advance
) -> None:
    def write(index: int) -> None:
        camera, photo = cameras[index], photos[solve.placed[index].photo]
        write_plate(read_pixels(photo), read_mask(photo), solve.lenses[camera.lens], camera, folder)

    for done, _ in enumerate(each(write, range(len(cameras))), 1):
        advance(done / len(cameras))
