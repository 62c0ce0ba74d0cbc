"""Which triangle a view sees at each pixel."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from .arrays import Float32, Float64, Floats, Int32, Ints
from .kernels import inline, kernel
from .vectors import cross, dot
from .vectors import row as point

_SLACK = -1e-9  # a pixel centre on a shared edge must not fall between two triangles


class Projector(Protocol):
    """What a `camera.view.View` offers."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def projection(self) -> Float64: ...


def rasterise(vertices: Floats, faces: Ints, view: Projector) -> tuple[Float32, Int32]:
    """Per pixel, the nearest face's inverse depth (float32, 0 for none) and index (int32, -1 for none)."""
    projection = view.projection
    corners = vertices.astype(np.float64) @ projection[:, :3].T + projection[:, 3]
    inverse_depth = np.zeros((view.height, view.width), np.float32)
    index = np.full((view.height, view.width), -1, np.int32)
    _draw(corners, np.ascontiguousarray(faces, np.int32), inverse_depth, index)
    return inverse_depth, index


@inline
def _span(points: Float64, a: int, b: int, c: int, axis: int, size: int) -> tuple[int, int]:
    """The pixels along one axis whose centres a triangle can cover, also when it passes behind the camera."""
    low, high = np.inf, -np.inf
    for this, other in ((a, b), (b, c), (c, a)):
        depth, other_depth = points[this, 2], points[other, 2]
        if depth > 0:
            low, high = min(low, points[this, axis] / depth), max(high, points[this, axis] / depth)
        if (depth > 0) != (other_depth > 0):
            if (points[other, axis] * depth - points[this, axis] * other_depth) / (depth - other_depth) > 0:
                high = np.inf
            else:
                low = -np.inf
    return int(min(max(low + 0.499, 0.0), size)), int(min(max(high + 0.501, 0.0), size))


@kernel
def _draw(points: Float64, faces: Int32, inverse_depth: Float32, index: Int32) -> None:
    """`points` (n, 3) are homogeneous pixels, in which a triangle's three edge functions sum to its inverse depth."""
    height, width = index.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        left, right = _span(points, a, b, c, 0, width)
        top, bottom = _span(points, a, b, c, 1, height)
        if left >= right or top >= bottom:
            continue
        p, q, r = point(points, a), point(points, b), point(points, c)
        first, second, third = cross(q, r), cross(r, p), cross(p, q)
        scale = 1 / dot(first, p)
        if not np.isfinite(scale):
            continue
        for row in range(top, bottom):
            for column in range(left, right):
                x, y = column + 0.5, row + 0.5
                u = (first[0] * x + first[1] * y + first[2]) * scale
                v = (second[0] * x + second[1] * y + second[2]) * scale
                w = (third[0] * x + third[1] * y + third[2]) * scale
                if min(u, v, w) >= _SLACK and u + v + w > inverse_depth[row, column]:
                    inverse_depth[row, column], index[row, column] = u + v + w, face
