"""Upright, undistorted copies of the photos, without their EXIF."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from ..camera.maps import Plate
from ..camera.models import WIDE
from ..camera.sides import AHEAD, Turn, rim_of, rotation_of, wide_plates
from ..camera.undistort import plate_camera, undistort
from ..core.arrays import Bools, UInt8
from ..core.threads import each
from ..core.values import Photo, Solve
from ..events import Advance
from ..ingest.limits import MAX_PHOTOS
from ..ingest.photos import read_mask, read_pixels
from ..schema import FULL_FRAME_MM, Camera, Lens, Pinhole, with_sides

FOLDER = "plates"


def cameras_of(photos: Sequence[Photo], solve: Solve, sensor_mm: float = FULL_FRAME_MM) -> tuple[Camera, ...]:
    """The solve as `scene.json` has it. A plate's number keeps photos of one name in two folders apart."""
    cameras = []
    for number, placed in enumerate(solve.placed):
        photo = photos[placed.photo]
        ahead, *sides = (
            Camera(
                name=f"{photo.name} {side}" if side else photo.name,
                lens=placed.lens,
                world_to_camera=tuple(map(tuple, (rotation_of(turn) @ placed.world_to_camera).tolist())),
                error_px=placed.error_px,
                plate=f"{FOLDER}/{number:03}_{PurePosixPath(photo.name).stem[:60]}{side and '_'}{side}.jpg",
                pinhole=pinhole,
                sensor_mm=sensor_mm,
                checked=placed.checked,
            )
            for side, (turn, pinhole) in _plates_of(solve.lenses[placed.lens], photo.focal_locked).items()
        )
        cameras.append(replace(ahead, sides=tuple(sides)))
    return tuple(cameras)


@functools.lru_cache(MAX_PHOTOS)
def _plates_of(lens: Lens, locked: bool) -> dict[str, tuple[Turn, Pinhole]]:
    return wide_plates(lens) if lens.model in WIDE else {"": (AHEAD, plate_camera(lens, locked))}


def write_plate(pixels: UInt8, ignored: Bools | None, lens: Lens, camera: Camera, folder: Path) -> None:
    """And those of its sides."""
    if camera.sides and lens.terms:
        ignored = rim_of(lens) if ignored is None else ignored | rim_of(lens)
    turns = [turn for turn, _ in wide_plates(lens).values()] if camera.sides else [AHEAD]
    for one, turn in zip(with_sides([camera]), turns, strict=True):
        (plate := Plate.of(one, folder)).path.parent.mkdir(exist_ok=True)
        Image.fromarray(undistort(pixels, lens, one.pinhole, turn)).save(plate.path, quality=96, subsampling=0)
        if ignored is not None:
            plate.mask.parent.mkdir(exist_ok=True)
            mask = undistort(~ignored * np.uint8(255), lens, one.pinhole, turn)
            Image.fromarray(mask).save(plate.mask, compress_level=1)


def write_plates(
    photos: Sequence[Photo], solve: Solve, cameras: Sequence[Camera], folder: Path, advance: Advance
) -> None:
    def write(index: int) -> None:
        camera, photo = cameras[index], photos[solve.placed[index].photo]
        write_plate(read_pixels(photo), read_mask(photo), solve.lenses[camera.lens], camera, folder)

    for done, _ in enumerate(each(write, range(len(cameras))), 1):
        advance(done / len(cameras))
