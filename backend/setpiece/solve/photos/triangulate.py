"""Each track's point, and which of its observations fit it."""

from __future__ import annotations

import math

import numpy as np

from ...camera.kernels import to_pixel, to_ray, to_world
from ...core.arrays import Bools, Float64, Int32, Int64
from ...core.kernels import inline, invert, kernel
from ...core.threads import spread
from ..bundle.reconstruction import Reconstruction

MIN_ANGLE = math.radians(1.0)  # between a point's rays; under it the depth is noise

_TRIES = 12  # pairs of observations to start from when a track holds a wrong match
_DIRECTION = 3  # where a ray has it, after its origin
_WORTH_A_THREAD = 500  # points


def triangulate(recon: Reconstruction, tolerance: float, points: Int64 | None = None) -> None:
    """Updates all points and their inliers, or some. A point that fits its track stays put."""
    tracks, cameras = recon.tracks, (recon.poses, recon.geometry.lenses, recon.placed)
    chosen = np.arange(tracks.count) if points is None else points
    seen, found = (tracks.starts, tracks.camera, tracks.xy, tracks.weight), (recon.points, recon.inlier, recon.support)
    spread(_triangulate, len(chosen), chosen, *cameras, *seen, tolerance, *found, least=_WORTH_A_THREAD)


@inline
def _ray(poses: Float64, lenses: Float64, photo: int, column: float, row: float, ray: Float64) -> None:
    ray[0], ray[1], ray[2] = to_world(poses, photo, (0.0, 0.0, 0.0), 1.0)
    ray[3], ray[4], ray[5] = to_world(poses, photo, to_ray(lenses, photo, column, row)[0], 0.0)


@kernel
def _intersect(rays: Float64, use: Bools, count: int, normal: Float64, point: Float64) -> None:
    """The point nearest to the rays in use: by distance first, then by angle."""
    for by_angle in range(2):
        normal[:] = 0
        x = y = z = 0.0
        for ray in range(count):
            if not use[ray]:
                continue
            away = (point[0] - rays[ray, 0]) ** 2 + (point[1] - rays[ray, 1]) ** 2 + (point[2] - rays[ray, 2]) ** 2
            weight = 1 / away if by_angle else 1.0
            for a in range(3):
                for b in range(3):
                    normal[a, b] += weight * ((a == b) - rays[ray, _DIRECTION + a] * rays[ray, _DIRECTION + b])
            along = rays[ray, 0] * rays[ray, 3] + rays[ray, 1] * rays[ray, 4] + rays[ray, 2] * rays[ray, 5]
            x += weight * (rays[ray, 0] - along * rays[ray, 3])
            y += weight * (rays[ray, 1] - along * rays[ray, 4])
            z += weight * (rays[ray, 2] - along * rays[ray, 5])
        invert(normal)
        for a in range(3):
            point[a] = normal[a, 0] * x + normal[a, 1] * y + normal[a, 2] * z


@kernel
def _fitting(
    poses: Float64, lenses: Float64, photos: Int32, targets: Float64, count: int, point: Float64, fits: Bools
) -> int:
    """Marks and counts the `targets` (column, row, tolerance) that a point fits; none if its rays are too parallel."""
    total, widest = 0, 1.0
    first_x = first_y = first_z = 0.0
    for index in range(count):
        u, v = to_pixel(poses, lenses, photos[index], (point[0], point[1], point[2]))
        fits[index] = (u - targets[index, 0]) ** 2 + (v - targets[index, 1]) ** 2 < targets[index, 2] ** 2
        if fits[index]:
            x, y, z = to_world(poses, photos[index], (0.0, 0.0, 0.0), 1.0)
            x, y, z = x - point[0], y - point[1], z - point[2]
            scale = 1 / math.sqrt(x * x + y * y + z * z)
            if total == 0:
                first_x, first_y, first_z = x * scale, y * scale, z * scale
            widest = min(widest, (x * first_x + y * first_y + z * first_z) * scale)
            total += 1
    return total if widest < math.cos(MIN_ANGLE) else 0


@kernel
def _search(
    poses: Float64, lenses: Float64, photos: Int32, targets: Float64, count: int, best: int, point: Float64, fits: Bools
) -> None:
    """Moves `point` if another fits more than `best` targets. Starts from all of them, then from pairs."""
    rays, normal, trial = np.empty((count, 6)), np.empty((3, 3)), np.zeros(3)
    for index in range(count):
        _ray(poses, lenses, photos[index], targets[index, 0], targets[index, 1], rays[index])
    pairs = count * (count - 1) // 2 if count > 2 else 0
    for attempt in range(-1, min(_TRIES, pairs)):
        fits[:count] = attempt < 0
        if attempt >= 0:
            fits[attempt % count] = fits[(attempt + max(1, count // 2 - attempt // count)) % count] = True
        for _ in range(2):
            _intersect(rays, fits, count, normal, trial)
            total = _fitting(poses, lenses, photos, targets, count, trial, fits)
            if total > best:
                best = total
                point[0], point[1], point[2] = trial[0], trial[1], trial[2]
            if total < max(best, 3) or total == count:
                break
        if best >= count - count // 4:
            break


@kernel
def _triangulate(
    start: int, stop: int, chosen: Int64,
    poses: Float64, lenses: Float64, placed: Bools,
    starts: Int64, photo: Int32, xy: Float64, weight: Float64, tolerance: float,
    points: Float64, inlier: Bools, support: Int64,
) -> None:  # fmt: skip
    rows, photos = np.empty(len(poses), np.int64), np.empty(len(poses), np.int32)
    targets, fits = np.empty((len(poses), 3)), np.empty(len(poses), np.bool_)
    for track in chosen[start:stop]:
        count, known = int(np.int64(0)), False  # a bare 0 would compile each helper a second time
        for row in range(starts[track], starts[track + 1]):
            known |= inlier[row]
            inlier[row] = False
            if placed[photo[row]]:
                rows[count], photos[count] = row, photo[row]
                targets[count, 0], targets[count, 1] = xy[row, 0], xy[row, 1]
                targets[count, 2] = tolerance / weight[row]
                count += 1
        support[track] = 0
        if count < 2:
            continue
        total = _fitting(poses, lenses, photos, targets, count, points[track], fits) if known else 0
        if total < count:
            _search(poses, lenses, photos, targets, count, total, points[track], fits)
            total = _fitting(poses, lenses, photos, targets, count, points[track], fits)
        support[track] = total
        for index in range(count if total else 0):
            inlier[rows[index]] = fits[index]
