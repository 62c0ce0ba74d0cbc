"""The cameras and tie points as a binary COLMAP model."""

from __future__ import annotations

import errno
import os
from collections.abc import Sequence
from pathlib import Path

import pycolmap

from ..camera.models import equirectangular
from ..core.values import Photo, Solve
from ..schema import Lens


def write_colmap(photos: Sequence[Photo], solve: Solve, folder: Path) -> None:
    """Ids count from 1 in the order of `solve`. A lens without distortion is PINHOLE, which every trainer reads."""
    model = pycolmap.Reconstruction()
    for number, lens in enumerate(solve.lenses, start=1):
        kind, params = lens.model, [lens.fx, lens.fy, lens.cx, lens.cy, *lens.terms]
        if kind == equirectangular.NAME:
            params = [lens.width, lens.height]
        elif kind == Lens.model and not any(lens.terms):
            kind, params = "PINHOLE", params[:4]
        model.add_camera_with_trivial_rig(
            pycolmap.Camera(camera_id=number, model=kind, width=lens.width, height=lens.height, params=params)
        )
    tracks = [pycolmap.Track() for _ in solve.points]
    for number, placed in enumerate(solve.placed, start=1):
        image = pycolmap.Image(photos[placed.photo].name, placed.pixels.astype(float), placed.lens + 1, number)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(placed.world_to_camera))
        for index, point in enumerate(placed.seen.tolist()):
            tracks[point].add_element(number, index)
    for position, track, colour in zip(solve.points, tracks, solve.colours, strict=True):
        model.add_point3D(position, track, colour)
    model.update_point_3d_errors()
    folder.mkdir(parents=True, exist_ok=True)
    model.write_binary(folder)
    sizes = {
        "images.bin": 8 + sum(73 + len(i.name.encode()) + 24 * i.num_points2D() for i in model.images.values()),
        "points3D.bin": 8 + 51 * model.num_points3D() + 8 * model.compute_num_observations(),
    }
    for name, size in sizes.items():  # pycolmap says nothing when a write fails
        if (folder / name).stat().st_size < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder / name))
