"""Measuring each point again: one patch around it is followed into every nearby photo that may see it.

SIFT puts a feature within a third of a pixel, differently from each side, and finds it in few of the photos that show
it. Patches are several times more exact, and make tracks long.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..core.kernels import inline, kernel
from ..core.threads import spread
from ..core.values import Array
from .features import REACH, Picture
from .model import Model
from .optics import to_camera, to_pixel, to_ray, to_world
from .patches import RADIUS, SIDE, TEMPLATE_SHAPE, Pyramids, follow, prepare, stack, step_of
from .tracks import Tracks

_CELLS = 32  # along each side of a photo; the longest track in each cell is kept, which spreads the points evenly
_FEW = 150  # a photo with fewer sightings keeps them all
_NEARBY = 20  # photos to follow a patch into
_WIDEST = math.cos(math.radians(50))  # from the patch's own photo; beyond it few surfaces look alike
_MISSES = 4  # in a row, at ever wider angles, before a patch is given up
_CORRELATION = 0.85
_DRIFT = 2.5  # working pixels from where the point was expected
_STRETCH = 1.5  # of the patch's size against what was expected
_STEPS_PER_DIAMETER = 4.0
_FINEST = 0.06  # working pixels: the error that remains however well a patch fits
_MISMATCH = 0.03  # the share of a mismatch that acts like a shift
_SIFT_ERROR = 0.5  # working pixels, for a sighting that no patch confirms


def aligned(model: Model, pictures: Sequence[Picture]) -> Model:
    """The same cameras over new tracks, whose weights are the inverses of their expected errors."""
    old = model.tracks.rows(model.inlier & _well_spread(model)[model.tracks.track])
    chosen, track = np.unique(old.track, return_inverse=True)
    old = Tracks(track.astype(np.int32), old.photo, old.xy, old.diameter, old.weight, len(chosen))
    points, directions = model.points[chosen], _unit(model.points[chosen][track] - model.centres[old.photo])
    middles = np.add.reduceat(directions, old.starts[:-1])
    source = np.lexsort((-(directions * middles[track]).sum(axis=1), track))[old.starts[:-1]]
    targets = _nearby(model)[old.photo[source]]
    cosines = (_unit(points[:, None] - model.centres[targets]) * directions[source, None]).sum(axis=2)
    cosines[(targets < 0) | (cosines < _WIDEST)] = -1
    order = np.argsort(-cosines, axis=1, kind="stable")
    targets = np.take_along_axis(np.where(cosines > -1, targets, -1), order, axis=1).astype(np.int32)
    found = np.zeros((*targets.shape, 3))
    sources = (old.photo[source], old.xy[source], old.diameter[source] / _STEPS_PER_DIAMETER)
    spread(_align, len(chosen), stack(pictures), model.poses, model.optics, points, *sources, targets, found)
    for photo in [photo for photo, picture in enumerate(pictures) if picture.clearance is not None]:
        point, slot = np.nonzero(targets == photo)
        reach = np.maximum(REACH * old.diameter[source[point]], RADIUS)
        found[point, slot, 2] *= pictures[photo].is_clear(found[point, slot, :2], reach)
    result = model.over(_merged(old, source, targets, found))
    result.points, result.inlier[:] = points, True
    return result


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _well_spread(model: Model) -> Array:
    """(tracks,) bool."""
    tracks = model.tracks.rows(model.inlier)
    sizes = np.array([guess.size for guess in model.guesses])[model.lens_of[tracks.photo]]
    column, row = (tracks.xy / sizes * _CELLS).astype(int).T
    cells = (tracks.photo * _CELLS + row) * _CELLS + column
    needy = model.count_per_photo(model.inlier)[tracks.photo] < _FEW
    cells[needy] = -1 - np.arange(needy.sum())
    order = np.argsort(-(model.support[tracks.track] + tracks.weight), kind="stable")
    return np.bincount(tracks.track[order[np.unique(cells[order], return_index=True)[1]]], minlength=tracks.count) > 0


def _nearby(model: Model) -> Array:
    """(photos, n): for each photo the others that frame most of its points from a like direction, padded with -1."""
    tracks, optics, centres = model.tracks.rows(model.inlier), model.optics, model.centres
    sizes = np.array([guess.size for guess in model.guesses])[model.lens_of]
    placed = np.flatnonzero(model.placed).astype(np.int32)
    nearby = np.full((len(model.placed), min(_NEARBY, len(placed) - 1)), -1)
    for photo in placed:
        points = model.points[tracks.track[tracks.photo == photo]]
        points, others = points[:: 1 + len(points) // 32], placed[placed != photo]
        likeness = (_unit(points - centres[others, None]) * _unit(points - centres[photo])).sum(axis=2) - _WIDEST
        _drop_unframed(model.poses, optics, sizes, others, np.ascontiguousarray(points), likeness)
        nearby[photo] = others[np.argsort(-np.sqrt(likeness.clip(0)).sum(axis=1), kind="stable")[:_NEARBY]]
    return nearby


@kernel
def _drop_unframed(poses: Array, lenses: Array, sizes: Array, photos: Array, points: Array, scores: Array) -> None:
    for index, photo in enumerate(photos):
        for point in range(len(points)):
            u, v = to_pixel(poses, lenses, photo, points[point, 0], points[point, 1], points[point, 2])
            scores[index, point] *= 0 < u < sizes[photo, 0] and 0 < v < sizes[photo, 1]


def _merged(old: Tracks, source: Array, targets: Array, found: Array) -> Tracks:
    """What the patches found, and SIFT's sightings where they found nothing."""
    track, slot = np.nonzero(found[..., 2])
    old_weight = old.weight / _SIFT_ERROR
    old_weight[source] = np.maximum(old_weight[source], found[..., 2].max(axis=1))
    photo = np.concatenate([targets[track, slot], old.photo])
    xy, weight = np.vstack([found[track, slot, :2], old.xy]), np.concatenate([found[track, slot, 2], old_weight])
    track = np.concatenate([track, old.track])
    first = np.unique(track * (photo.max() + 1) + photo, return_index=True)[1]
    return Tracks(track.astype(np.int32), photo, xy, old.diameter[source][track], weight, old.count).rows(first)


@inline
def _corners(poses: Array, lenses: Array, photo: int, warp: Array, depth: float, corners: Array) -> None:
    """World points of a patch that faces its photo: its centre, a step across, a step down, and 1% nearer."""
    for corner in range(4):
        x, y = to_ray(lenses, photo, warp[0, 2] + warp[0, 0] * (corner == 1), warp[1, 2] + warp[1, 1] * (corner == 2))
        z = depth * (0.99 if corner == 3 else 1.0)
        corners[corner, 0], corners[corner, 1], corners[corner, 2] = to_world(poses, photo, x * z, y * z, z)


@inline
def _expect(poses: Array, lenses: Array, photo: int, corners: Array, facing: Array) -> None:
    """(2, 4): the warp of those corners into another photo, and how nearness moves them there."""
    u, v = to_pixel(poses, lenses, photo, corners[0, 0], corners[0, 1], corners[0, 2])
    facing[0, 2], facing[1, 2] = u, v
    for corner, column in ((1, 0), (2, 1), (3, 3)):
        x, y = to_pixel(poses, lenses, photo, corners[corner, 0], corners[corner, 1], corners[corner, 2])
        facing[0, column], facing[1, column] = x - u, y - v


@inline
def _lean(facing: Array, slant: Array, warp: Array) -> None:
    """`slant` sums, over the photos so far, the patch's nearness across, down and at its centre, and their weight."""
    for axis in range(2):
        for column in range(3):
            warp[axis, column] = facing[axis, column] + facing[axis, 3] * slant[column] / slant[3]


@inline
def _learn(facing: Array, warp: Array, slant: Array) -> None:
    for axis in range(2):
        slant[3] += facing[axis, 3] ** 2
        for column in range(2):
            slant[column] += facing[axis, 3] * (warp[axis, column] - facing[axis, column])


@kernel
def _align(
    start: int, stop: int, pyramids: Pyramids, poses: Array, lenses: Array, points: Array,
    sources: Array, xy: Array, steps: Array, targets: Array, found: Array,
) -> None:  # fmt: skip
    """Fills `found` (points, targets, 3) with column, row and weight. Narrow angles come first and teach the slant."""
    template, values = np.empty(TEMPLATE_SHAPE, np.float32), np.empty(SIDE * SIDE, np.float32)
    warp, facing, corners, slant = np.empty((2, 3)), np.empty((2, 4)), np.empty((4, 3)), np.empty(4)
    for point in range(start, stop):
        source, step = sources[point], max(steps[point], 1 / pyramids.zoom[sources[point], 0])
        warp[0, 0], warp[0, 1], warp[0, 2], warp[1, 0], warp[1, 1], warp[1, 2] = (
            step,
            0,
            xy[point, 0],
            0,
            step,
            xy[point, 1],
        )
        looseness = prepare(pyramids, source, warp, template)
        depth = to_camera(poses, source, points[point, 0], points[point, 1], points[point, 2])[2]
        _corners(poses, lenses, source, warp, depth, corners)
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
                found[point, slot, 0], found[point, slot, 1], found[point, slot, 2] = (
                    warp[0, 2],
                    warp[1, 2],
                    variance**-0.5,
                )
                _learn(facing, warp, slant)
                misses = 0
