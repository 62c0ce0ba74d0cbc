"""PatchMatch's grid of planes: made from a depth map, held to other photos' grids, and merged back into the map."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ..camera.maps import UNKNOWN, DepthMap
from ..camera.view import View
from ..core.arrays import Bools, Float32, Float64, Int8, UInt8
from ..core.kernels import f32, inline, kernel, project
from ..core.vectors import Vector, cross, dot, mix, plus, row, times
from .patchmatch import Tile, plane_at

MATCHED = 0.2  # a lower score is no match
TOLERANCE = 1.0  # pixels of disparity at which two grids no longer agree
CONFIRMED = 0.6  # the agreement that a plane needs, of which each other grid gives up to 1; half if only one could
PRECISION = 0.5  # pixels of disparity: the error of a plane that one grid confirms
SAME_SURFACE = 3  # pixels of depth between neighbouring cells
LONELY = 3  # so many cells without agreement are counted among a cell's neighbours, which leaves specks with little
DOUBT, DOUBT_PIXELS = 1.5, 1.5  # where the search confirms nothing, the network's error grows by this factor and sum
_WORST = 0.02  # of the depth: a larger error is no gain


class Patches(NamedTuple):
    planes: Float32  # (h, w, 3), as patchmatch.py has them
    scores: Float32  # (h, w)
    tally: Float32  # (h, w, 3): other grids' agreement, that times their parallax squared, and how many could tell
    projection: Float64  # (3, 4) into the photo
    rays: Float64  # (4, 3): the world's step for a column and for a row at depth 1, the ray of (0, 0), and the centre
    zoom: Float64  # (3,): a cell's width and height, and the focal length, in the photo's pixels

    @staticmethod
    def of(m: DepthMap, photo: View, shrink: int, settled: Bools) -> Patches:
        """With cells of `shrink` pixels of the map."""
        view = m.view.within(m.depth.size / shrink**2)
        size = view.width, view.height
        inverse, normal = 1 / cv2.resize(m.depth, size), cv2.resize(m.normal.astype(f32), size)
        slope = inverse / np.minimum(np.einsum("yxk,yxk->yx", normal, view.rays()), -20)
        planes = np.dstack([inverse, *(normal[..., k] * slope / f32(photo.lens[k]) for k in (0, 1))])
        scores = np.where(m.error < UNKNOWN, np.where(settled, f32(np.inf), f32(-1)), f32(np.nan))
        scores = cv2.resize(scores, size, interpolation=cv2.INTER_NEAREST_EXACT)
        rays = np.vstack([np.linalg.inv(photo.projection[:, :3]).T, photo.centre])
        zoom = np.append(photo.lens[:2] / view.lens[:2], photo.focal)
        return Patches(planes, scores, np.zeros_like(planes), photo.projection, rays, zoom)


@inline
def _oriented(grid: Patches, y: int, x: int) -> tuple[Vector, Vector]:
    """A cell's point, from its camera's centre, and its unit normal towards that camera, in the world's axes."""
    u, v, (inverse, across, down) = (
        (x + 0.5) * grid.zoom[0],
        (y + 0.5) * grid.zoom[1],
        plane_at(grid.planes, y, x, 0, 0),
    )
    ray = plus(mix(u, row(grid.rays, 0), v, row(grid.rays, 1)), 1.0, row(grid.rays, 2))
    away = mix(across, row(grid.projection, 0), down, row(grid.projection, 1))
    away = plus(away, inverse - across * u - down * v, row(grid.projection, 2))
    return times(1 / inverse, ray), times(-1 / np.sqrt(dot(away, away)), away)


@inline
def _cell(grid: Patches, point: Vector) -> tuple[float, float, float]:
    """Where a world point falls, in cells, and its depth, which is 0 outside the frame."""
    u, v, depth = project(grid.projection, point[0], point[1], point[2])
    column, line = u / grid.zoom[0], v / grid.zoom[1]
    return column, line, depth if 0 <= column < grid.scores.shape[1] and 0 <= line < grid.scores.shape[0] else 0.0


@kernel
def compare(own: Patches, other: Patches, tile: Tile) -> None:
    """Add the other grid's word to a tile of `own.tally`."""
    baseline = plus(row(other.rays, 3), -1.0, row(own.rays, 3))
    for y in range(tile[1], tile[1] + tile[3]):
        for x in range(tile[0], tile[0] + tile[2]):
            if not MATCHED < own.scores[y, x] < np.inf:
                continue
            sight, normal = _oriented(own, y, x)
            column, line, depth = _cell(other, plus(sight, 1.0, row(own.rays, 3)))
            if not depth > 0:
                continue
            their_sight, (found, their_normal) = plus(sight, -1.0, baseline), _oriented(other, int(line), int(column))
            gap = plus(found, -1.0, their_sight)
            own.tally[y, x, 2] += dot(their_sight, normal) < -0.1 * depth and dot(gap, their_sight) > -0.03 * depth**2
            if other.scores[int(line), int(column)] > MATCHED:
                turn, far = cross(sight, their_sight), dot(sight, sight)
                parallax = dot(turn, turn) / (far * dot(their_sight, their_sight))
                miss = (dot(gap, normal) ** 2 + 0.02 * dot(gap, gap)) * min(max(parallax, 0.003), 0.25) / far
                agrees = (
                    max(1 - miss * (own.zoom[2] / TOLERANCE) ** 2, 0.0) * max(dot(normal, their_normal), 0.0)
                ) ** 2
                own.tally[y, x, 0] += agrees
                own.tally[y, x, 1] += agrees * parallax


@kernel
def offer(other: Patches, own: Patches, offers: Float32) -> None:
    """Put the other grid's confirmed planes into `offers`, which is like `own.planes`, where they are the nearest."""
    for y in range(other.scores.shape[0]):
        for x in range(other.scores.shape[1]):
            if other.tally[y, x, 0] < CONFIRMED:
                continue
            sight, normal = _oriented(other, y, x)
            point = plus(sight, 1.0, row(other.rays, 3))
            column, line, depth = _cell(own, point)
            height = dot(plus(point, -1.0, row(own.rays, 3)), normal)
            if depth > 0 and height < -0.15 * depth and offers[int(line), int(column), 0] * depth < 1:
                r, c = int(line), int(column)
                across, down = dot(row(own.rays, 0), normal) / height, dot(row(own.rays, 1), normal) / height
                aside = across * (c + 0.5 - column) * own.zoom[0] + down * (r + 0.5 - line) * own.zoom[1]
                offers[r, c, 0], offers[r, c, 1], offers[r, c, 2] = 1 / depth + aside, across, down


@kernel
def _errors(grid: Patches) -> Float32:
    """Each cell's likely error over its depth, from its tally and its neighbours' on the same surface; or UNKNOWN."""
    (height, width), (wide, tall, focal) = grid.scores.shape, (grid.zoom[0], grid.zoom[1], grid.zoom[2])
    errors = np.full((height, width), UNKNOWN, f32)
    for y in range(height):
        for x in range(width):
            if grid.scores[y, x] == np.inf:
                continue
            count, agreement, parallax = LONELY, 0.0, 0.0
            for r in range(max(y - 1, 0), min(y + 2, height)):
                for c in range(max(x - 1, 0), min(x + 2, width)):
                    theirs = plane_at(grid.planes, r, c, (x - c) * wide, (y - r) * tall)[0]
                    if abs(theirs - grid.planes[y, x, 0]) * focal < SAME_SURFACE * grid.planes[y, x, 0]:
                        count, agreement = count + 1, agreement + grid.tally[r, c, 0]
                        parallax += grid.tally[r, c, 1]
            error = PRECISION * count / (focal * np.sqrt(agreement * parallax) + 1e-9)
            if agreement > count * CONFIRMED * (1 if grid.tally[y, x, 2] > 1 else 0.5) and error < _WORST:
                errors[y, x] = error
    return errors


@inline
def _between(
    grid: Patches, errors: Float32, colours: UInt8, u: float, v: float, found: Float32
) -> tuple[Vector, float]:
    """The plane and error at (u, v), in cells: of the cell nearest in place and colour, averaged with those like it."""
    wide, tall, best = grid.zoom[0], grid.zoom[1], 0
    x, y = int((u + 0.5) * wide), int((v + 0.5) * tall)
    for k in range(4):
        c, r = min(int(u) + (k & 1), errors.shape[1] - 1), min(int(v) + (k >> 1), errors.shape[0] - 1)
        unlike = f32(20)
        for channel in range(3):
            unlike += abs(f32(colours[y, x, channel]) - colours[int((r + 0.5) * tall), int((c + 0.5) * wide), channel])
        found[k, 0], found[k, 1], found[k, 2] = plane_at(grid.planes, r, c, (u - c) * wide, (v - r) * tall)
        found[k, 3], found[k, 4] = errors[r, c], (1.1 - abs(u - c)) * (1.1 - abs(v - r)) / unlike
        best = k if found[k, 4] > found[best, 4] else best
    mean, mass = (0.0, 0.0, 0.0), 1e-30
    for k in range(4):
        if found[k, 3] < UNKNOWN and abs(found[k, 0] / found[best, 0] - 1) < 8 * found[best, 3]:
            mean, mass = plus(mean, found[k, 4], row(found, k)), mass + found[k, 4]
    return times(1 / mass, mean), found[best, 3]


@kernel
def _merge(
    grid: Patches, errors: Float32, colours: UInt8, lens: Float64, depth: Float32, error: Float32, normal: Int8,
    stretch: UInt8, confirmed: Bools,
) -> None:  # fmt: skip
    """Write the confirmed planes into a map's arrays. Its own depth, which is smoother, stays within their error."""
    (height, width), (rows, columns), found = depth.shape, errors.shape, np.empty((4, 5), f32)
    for y in range(height):
        for x in range(width):
            u, v = (x + 0.5) * columns / width - 0.5, (y + 0.5) * rows / height - 0.5
            if error[y, x] >= UNKNOWN or grid.scores[int(v + 0.5), int(u + 0.5)] == np.inf:
                continue
            (inverse, across, down), likely = _between(grid, errors, colours, u, v, found)
            if not (likely < UNKNOWN and inverse > 0):
                continue
            confirmed[y, x] = True
            if abs(inverse * depth[y, x] - 1) < likely:
                error[y, x] = min(error[y, x], likely)
                continue
            across, down = across * grid.zoom[2], down * grid.zoom[2]
            ahead = inverse - across * (x + 0.5 - lens[2]) / lens[0] - down * (y + 0.5 - lens[3]) / lens[1]
            length = np.sqrt(across**2 + down**2 + ahead**2)
            for k, part in enumerate((across, down, ahead)):
                normal[y, x, k] = round(-127 * part / length)
            depth[y, x], error[y, x], stretch[y, x] = 1 / inverse, likely, 32 * min(max(length / inverse, 1.0), 4.0)


def merged(m: DepthMap, grid: Patches, colours: UInt8, doubted: Bools) -> DepthMap:
    """The map with what other photos confirm of the grid. Its other pixels, where `doubted`, become less sure."""
    depth, error, normal, stretch = m.depth.copy(), m.error.copy(), m.normal.copy(), m.stretch.copy()
    confirmed = np.zeros_like(m.trusted)
    _merge(grid, _errors(grid), colours, m.view.lens, depth, error, normal, stretch, confirmed)
    doubted = doubted & ~confirmed & (error < UNKNOWN)
    return replace(
        m,
        depth=depth,
        error=np.where(doubted, error * f32(DOUBT) + f32(DOUBT_PIXELS / grid.zoom[2]), error),
        opacity=np.maximum(m.opacity, confirmed * np.uint8(200)),
        normal=normal,
        stretch=stretch,
        background=m.background & ~confirmed,
        trusted=m.trusted | confirmed,
    )
