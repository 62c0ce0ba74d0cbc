"""A model as the `Solve` that the other stages take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...camera.intrinsics import to_lens
from ...core.values import Photo, Placed, Solve
from ...schema import LeftOut
from ..bundle.reconstruction import Reconstruction
from ..features.detect import WorkingImage, working_pixel


def to_solve(
    photos: Sequence[Photo], pictures: Sequence[WorkingImage], recon: Reconstruction, left_out: Sequence[LeftOut]
) -> Solve:
    tracks = recon.tracks.rows(recon.inlier)
    kept, firsts, point = np.unique(tracks.point, return_index=True, return_inverse=True)
    errors, indices = recon.errors(tracks), np.flatnonzero(recon.placed).tolist()
    lenses, placed, colours = {}, [], np.zeros((len(point), 3), np.uint8)
    for index in indices:
        photo, rows, lens = photos[index], tracks.of_camera(index), recon.lens_of[index]
        unit = working_pixel(photo)
        lenses[lens] = to_lens(recon.lenses[lens], photo.width, photo.height, unit)
        if (
            photo.focal_locked and photo.focal_px and lenses[lens].terms
        ):  # to the last bit, which the logarithm does not keep
            lenses[lens] = replace(lenses[lens], fx=photo.focal_px, fy=photo.focal_px)
        error = float(errors[rows].mean() * unit) if len(rows) else None
        seen, pixels = point[rows].astype(np.int32), (tracks.xy[rows] * unit).astype(np.float32)
        placed.append(Placed(index, list(lenses).index(lens), recon.poses[index], error, seen, pixels))
        colours[rows] = pictures[index].at(pictures[index].thumbnail, tracks.xy[rows])
    return Solve(tuple(lenses.values()), tuple(placed), tuple(left_out), recon.points[kept], colours[firsts])
