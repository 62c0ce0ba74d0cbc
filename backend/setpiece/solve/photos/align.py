"""Measuring each point again: one patch around it is followed into every nearby photo that may see it.

SIFT puts a feature within a third of a pixel, differently from each side, and finds it in few of the photos that show
it. Patches are several times more exact, and make tracks long.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...camera.kernels import to_camera, to_pixel, to_ray, to_world
from ...core.arrays import Bools, Float64, Int32, Int64, unit
from ...core.kernels import inline, kernel
from ...core.threads import spread
from ...core.vectors import Vector, dot, row, times
from ..bundle.observations import Tracks
from ..bundle.reconstruction import Reconstruction
from ..features.detect import REACH, WorkingImage
from ..features.patches import RADIUS, SIDE, TEMPLATE_SHAPE, Pyramids, follow, prepare, stack, step_of

_CELLS = 32  # along each side of a photo; the longest track in each cell is kept, which spreads the points evenly
_FEW = 150  # a photo with fewer observations keeps them all
_NEARBY = 20  # photos to follow a patch into
_WIDEST = math.cos(math.radians(50))  # from the patch's own photo; beyond it few surfaces look alike
_MISSES = 4  # in a row, at ever wider angles, before a patch is given up
_CORRELATION = 0.85
_DRIFT = 2.5  # working pixels from where the point was expected
_STRETCH = 1.5  # of the patch's size against what was expected
_STEPS_PER_DIAMETER = 4.0
_FINEST = 0.06  # working pixels: the error that remains however well a patch fits
_MISMATCH = 0.03  # the share of a mismatch that acts like a shift
_SIFT_ERROR = 0.5  # working pixels, for an observation that no patch confirms


def aligned(recon: Reconstruction, pictures: Sequence[WorkingImage]) -> Reconstruction:
    """The same cameras over new tracks, whose weights are the inverses of their expected errors."""
    old = recon.tracks.rows(recon.inlier & _well_spread(recon)[recon.tracks.point])
    chosen, track = np.unique(old.point, return_inverse=True)
    old = replace(old, point=track.astype(np.int32), count=len(chosen))
    points, directions = recon.points[chosen], unit(recon.points[chosen][track] - recon.centres[old.camera])
    middles = np.add.reduceat(directions, old.starts[:-1])
    source = np.lexsort((-(directions * middles[track]).sum(axis=1), track))[old.starts[:-1]]
    targets = _nearby(recon)[old.camera[source]]
    cosines = (unit(points[:, None] - recon.centres[targets]) * directions[source, None]).sum(axis=2)
    cosines[(targets < 0) | (cosines < _WIDEST)] = -1
    order = np.argsort(-cosines, axis=1, kind="stable")
    targets = np.take_along_axis(np.where(cosines > -1, targets, -1), order, axis=1).astype(np.int32)
    found = np.zeros((*targets.shape, 3))
    sources = (old.camera[source], old.xy[source], old.diameter[source] / _STEPS_PER_DIAMETER)
    spread(_align, len(chosen), stack(pictures), recon.poses, recon.geometry.lenses, points, *sources, targets, found)
    for photo in [photo for photo, picture in enumerate(pictures) if picture.clearance is not None]:
        point, slot = np.nonzero(targets == photo)
        reach = np.maximum(REACH * old.diameter[source[point]], RADIUS)
        found[point, slot, 2] *= pictures[photo].is_clear(found[point, slot, :2], reach)
    return recon.over(_merged(old, source, targets, found), points)


def _well_spread(recon: Reconstruction) -> Bools:
    """(tracks,) bool."""
    tracks = recon.tracks.rows(recon.inlier)
    across, down = (tracks.xy / recon.sizes[tracks.camera] * _CELLS).astype(int).T
    cells = (tracks.camera * _CELLS + down) * _CELLS + across
    needy = recon.count_per_camera(recon.inlier)[tracks.camera] < _FEW
    cells[needy] = -1 - np.arange(needy.sum())
    order = np.argsort(-(recon.support[tracks.point] + tracks.weight), kind="stable")
    return np.bincount(tracks.point[order[np.unique(cells[order], return_index=True)[1]]], minlength=tracks.count) > 0


def _nearby(recon: Reconstruction) -> Int64:
    """(photos, n): for each photo the others that frame most of its points from a like direction, padded with -1."""
    tracks, optics, centres = recon.tracks.rows(recon.inlier), recon.geometry.lenses, recon.centres
    sizes = recon.sizes
    placed = np.flatnonzero(recon.placed).astype(np.int32)
    nearby = np.full((len(recon.placed), min(_NEARBY, len(placed) - 1)), -1)
    for photo in placed:
        points = recon.points[tracks.point[tracks.of_camera(photo)]]
        points, others = points[:: 1 + len(points) // 32], placed[placed != photo]
        likeness = (unit(points - centres[others, None]) * unit(points - centres[photo])).sum(axis=2) - _WIDEST
        _drop_unframed(recon.poses, optics, sizes, others, np.ascontiguousarray(points), likeness)
        nearby[photo] = others[np.argsort(-np.sqrt(likeness.clip(0)).sum(axis=1), kind="stable")[:_NEARBY]]
    return nearby


@kernel
def _drop_unframed(
    poses: Float64, lenses: Float64, sizes: Float64, photos: Int32, points: Float64, scores: Float64
) -> None:
    for index, photo in enumerate(photos):
        for point in range(len(points)):
            u, v = to_pixel(poses, lenses, photo, row(points, point))
            scores[index, point] *= 0 < u < sizes[photo, 0] and 0 < v < sizes[photo, 1]


def _merged(old: Tracks, source: Int64, targets: Int32, found: Float64) -> Tracks:
    """What the patches found, and SIFT's observations where they found nothing."""
    track, slot = np.nonzero(found[..., 2])
    old_weight = old.weight / _SIFT_ERROR
    old_weight[source] = np.maximum(old_weight[source], found[..., 2].max(axis=1))
    photo = np.concatenate([targets[track, slot], old.camera])
    xy, weight = np.vstack([found[track, slot, :2], old.xy]), np.concatenate([found[track, slot, 2], old_weight])
    track = np.concatenate([track, old.point])
    first = np.unique(track * np.int64(photo.max() + 1) + photo, return_index=True)[1]
    return Tracks(photo, track.astype(np.int32), xy, weight, old.diameter[source][track], old.count).rows(first)


@inline
def _corners(poses: Float64, lenses: Float64, photo: int, warp: Float64, local: Vector, corners: Float64) -> None:
    """World points of a patch that faces its photo: its centre, a step across, a step down, and 1% nearer."""
    for corner in range(4):
        x, y = warp[0, 2] + warp[0, 0] * (corner == 1), warp[1, 2] + warp[1, 1] * (corner == 2)
        ray = to_ray(lenses, photo, x, y)[0]
        place = times(dot(local, local) / dot(local, ray) * (0.99 if corner == 3 else 1.0), ray)
        corners[corner, 0], corners[corner, 1], corners[corner, 2] = to_world(poses, photo, place, 1.0)


@inline
def _expect(poses: Float64, lenses: Float64, photo: int, corners: Float64, facing: Float64) -> None:
    """(2, 4): the warp of those corners into another photo, and how inverse depth moves them there."""
    u, v = to_pixel(poses, lenses, photo, row(corners, 0))
    facing[0, 2], facing[1, 2] = u, v
    for corner, column in ((1, 0), (2, 1), (3, 3)):
        x, y = to_pixel(poses, lenses, photo, row(corners, corner))
        facing[0, column], facing[1, column] = x - u, y - v


@inline
def _lean(facing: Float64, slant: Float64, warp: Float64) -> None:
    """`slant` sums, over earlier photos, the patch's inverse depth across, down and at its centre, and their weight."""
    for axis in range(2):
        for column in range(3):
            warp[axis, column] = facing[axis, column] + facing[axis, 3] * slant[column] / slant[3]


@inline
def _learn(facing: Float64, warp: Float64, slant: Float64) -> None:
    for axis in range(2):
        slant[3] += facing[axis, 3] ** 2
        for column in range(2):
            slant[column] += facing[axis, 3] * (warp[axis, column] - facing[axis, column])


@kernel
def _align(
    start: int, stop: int, pyramids: Pyramids, poses: Float64, lenses: Float64, points: Float64,
    sources: Int32, xy: Float64, steps: Float64, targets: Int32, found: Float64,
) -> None:  # fmt: skip
    """Fills `found` (points, targets, 3) with column, row and weight. Narrow angles come first and teach the slant."""
    template, values = np.empty(TEMPLATE_SHAPE, np.float32), np.empty(SIDE * SIDE, np.float32)
    warp, facing, corners, slant = np.empty((2, 3)), np.empty((2, 4)), np.empty((4, 3)), np.empty(4)
    for point in range(start, stop):
        source, step = sources[point], max(steps[point], 1 / pyramids.zoom[sources[point], 0])
        warp[0, 0], warp[0, 1], warp[0, 2] = step, 0, xy[point, 0]
        warp[1, 0], warp[1, 1], warp[1, 2] = 0, step, xy[point, 1]
        looseness = prepare(pyramids, source, warp, template)
        _corners(poses, lenses, source, warp, to_camera(poses, source, row(points, point), 1.0), corners)
        slant[:3], slant[3], misses = 0, 0.1, 0
        for slot, photo in enumerate(targets[point]):
            if photo < 0 or misses == _MISSES or not looseness > 0:
                break
            _expect(poses, lenses, photo, corners, facing)
            if not (
                0 < facing[0, 2] * pyramids.zoom[photo, 0] < pyramids.layout[photo, 0, 1]
                and 0 < facing[1, 2] * pyramids.zoom[photo, 1] < pyramids.layout[photo, 0, 2]
            ):
                continue
            _lean(facing, slant, warp)
            expected_step = step_of(warp)
            correlation = follow(pyramids, photo, template, warp, values)
            drift = math.hypot(warp[0, 2] - facing[0, 2], warp[1, 2] - facing[1, 2])
            misses += 1
            if (
                correlation > _CORRELATION
                and drift < _DRIFT
                and 1 / _STRETCH < step_of(warp) / expected_step < _STRETCH
            ):
                variance = _FINEST**2 + _MISMATCH * max(1 - correlation**2, 0.0) * looseness * expected_step**2
                found[point, slot, 0], found[point, slot, 1] = warp[0, 2], warp[1, 2]
                found[point, slot, 2] = variance**-0.5
                _learn(facing, warp, slant)
                misses = 0
