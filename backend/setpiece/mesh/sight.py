"""How well each photo shows each part of a mesh."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..camera import exposure
from ..camera.maps import Plate
from ..camera.view import Picture, View, resize
from ..core.arrays import Float32, Float64, Floats, Ints, unit
from ..core.kernels import bilinear, inline, kernel, project
from ..core.paged import PagedList
from ..core.raster import rasterise
from ..core.threads import each
from .topology import vertex_normals

FEATHER = 7  # pixels over which a photo fades out towards a depth edge or its frame
CLEARANCE = 2  # pixels around a near object in which a photo says nothing of what is behind
_STEP = 1.04  # the ratio of depths that makes an outline
_FROM_BEHIND = 0.05  # of its view weight is left to a face that a photo sees from behind
_BEHIND = 1.012  # a point farther than this times the depth there is hidden


@dataclass(frozen=True)
class Sight:
    view: View  # shrunk
    limit: Float32  # (h, w) float32: the inverse depth below which a point is hidden
    view_weight: (
        Float32  # (h, w) float32: about the photo's pixels per unit length of surface, less near edges and blur
    )
    gains: Float32  # (h', w', 3) that even out its exposure

    def view_weights(self, vertices: Floats, faces: Ints) -> tuple[Float32, Float32]:
        """Each face's least and greatest view weight, of its corners and its centre. A hidden point has none."""
        least, most = np.zeros((2, len(faces)), np.float32)
        _view_weights(vertices, faces, self.view.projection, self.limit, self.view_weight, least, most)
        return least, most


@inline
def view_weight_at(limit: Float32, view_weight: Float32, column: float, row: float, depth: float) -> float:
    if not (depth > 0 and 0 <= column < limit.shape[1] and 0 <= row < limit.shape[0]):
        return 0.0
    return bilinear(view_weight, column, row) if depth * limit[np.uint32(row), np.uint32(column)] <= 1 else 0.0


@kernel
def _view_weights(
    vertices: Floats,
    faces: Ints,
    projection: Float64,
    limit: Float32,
    view_weight: Float32,
    least: Float32,
    most: Float32,
) -> None:
    seen = np.empty((len(vertices), 4), np.float32)
    for i in range(len(vertices)):
        column, row, depth = project(projection, vertices[i, 0], vertices[i, 1], vertices[i, 2])
        seen[i, 0], seen[i, 1], seen[i, 2], seen[i, 3] = (
            column,
            row,
            depth,
            view_weight_at(limit, view_weight, column, row, depth),
        )
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if min(seen[a, 2], seen[b, 2], seen[c, 2]) <= 0:
            continue
        turn = (seen[b, 0] - seen[a, 0]) * (seen[c, 1] - seen[a, 1]) - (seen[b, 1] - seen[a, 1]) * (
            seen[c, 0] - seen[a, 0]
        )
        low, high = min(seen[a, 3], seen[b, 3], seen[c, 3]), max(seen[a, 3], seen[b, 3], seen[c, 3])
        if turn < 0 and low == 0:
            depth = 3 / (1 / seen[a, 2] + 1 / seen[b, 2] + 1 / seen[c, 2])
            column, row = (seen[a, 0] + seen[b, 0] + seen[c, 0]) / 3, (seen[a, 1] + seen[b, 1] + seen[c, 1]) / 3
            high = max(high, view_weight_at(limit, view_weight, column, row, depth))
        least[face], most[face] = (low, high) if turn < 0 else (0.0, _FROM_BEHIND * high)


def _look(plate: Plate, pixels: int, vertices: Floats, faces: Ints, normals: Floats) -> tuple[Sight, Picture, Floats]:
    """Its sight before exposures are known, and a thumbnail with its depth."""
    view = plate.view.within(pixels)
    inverse_depth, index = rasterise(vertices, faces, view)
    square = np.ones((3, 3), np.uint8)
    nearest, farthest = (
        cv2.dilate(inverse_depth, square),
        cv2.erode(np.where(index < 0, inverse_depth.max(), inverse_depth), square),
    )
    ignored = cv2.dilate(plate.ignored(view).view(np.uint8), square, iterations=2) > 0  # as far as colours are filtered
    inner = np.pad(((nearest / _STEP < farthest) & ~ignored)[1:-1, 1:-1], 1).astype(np.uint8)
    feather = np.minimum(cv2.distanceTransform(inner, cv2.DIST_L2, 3) / FEATHER, 1) * 0.7 + 0.3
    facing = -np.einsum("yxk,yxk->yx", (normals @ view.rotation.T.astype(np.float32))[index], unit(view.rays()))
    density = cv2.blur(np.sqrt(facing.clip(0.02)) * (index >= 0), (5, 5)) / (
        cv2.blur((index >= 0) * np.float32(1), (5, 5)) + 1e-6
    )
    view_weight = (density + 0.02) * nearest * np.float32(plate.view.focal) * feather

    small = plate.view.within(exposure.PIXELS)
    covered = resize(inverse_depth, small.width, small.height)
    whole = resize(((index >= 0) & ~ignored) * np.float32(1), small.width, small.height) > 0.99
    depth = np.divide(1, covered, out=np.zeros_like(covered), where=whole)
    limit = np.where(nearest > 0, farthest / _BEHIND, 0).astype(np.float32)
    # An outline is blurred, and never quite where the mesh has it. What lies just behind it would take its colour.
    outlines = np.where(nearest / _STEP > farthest, nearest / _STEP, 0)
    limit = np.maximum(limit, cv2.dilate(outlines, square, iterations=CLEARANCE))
    limit[ignored] = np.inf
    return Sight(view, limit, view_weight, np.ones((1, 1, 3), np.float32)), plate.read(small), depth


def survey(plates: Sequence[Plate], vertices: Floats, faces: Ints, pixels: int) -> Sequence[Sight]:
    normals = unit(vertex_normals(vertices, faces)[faces].sum(1)).astype(np.float32)
    looks = PagedList(each(lambda plate: _look(plate, pixels, vertices, faces, normals), plates))
    lights = exposure.even_out([deepcopy(look[1]) for look in looks], [look[2].copy() for look in looks])

    def lit(sight: Sight, light: exposure.Exposure) -> Sight:
        agreement = resize(light.agreement.astype(np.float32), sight.view.width, sight.view.height)
        return replace(sight, view_weight=sight.view_weight * agreement.clip(0.1), gains=light.local)

    return PagedList(lit(look[0], light) for look, light in zip(looks, lights, strict=True))
