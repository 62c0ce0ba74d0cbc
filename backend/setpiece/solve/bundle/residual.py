"""What a kind of residual offers to the adjuster, and the derivatives that several kinds share."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ...camera.intrinsics import ASPECT, CX, CY, FIRST_TERM, FOCAL
from ...camera.kernels import pixel_of, project, to_camera, to_world
from ...core.arrays import Float32, Float64, Int32, Int64
from ...core.kernels import inline
from ...core.vectors import Vector, cross, dot, row, times
from .reconstruction import Geometry, Reconstruction
from .unknowns import LENS

# A row of a Jacobian has the error, its derivatives by the point, and then those by the camera's slots.
ERROR, BY_POINT, BY_CAMERA = 0, 1, 4
BY_LENS, BY_CORRECTIONS = BY_CAMERA + LENS.start, BY_CAMERA + LENS.stop


class Residual(Protocol):
    """So many errors of one kind, each of `size` numbers, and each tied to a camera, a point or both."""

    @property
    def size(self) -> int: ...

    @property
    def camera(self) -> Int32:
        """(n,) or -1 for none."""

    @property
    def point(self) -> Int32: ...

    def losses(self, reconstruction: Reconstruction) -> Float64:
        """(n,) their shares of the cost."""

    def linearise(self, reconstruction: Reconstruction, columns: Int64, out: Float32) -> None:
        """Fills `out` (n, size, len(columns)) with those columns of its Jacobian, weighted for its loss."""


def cauchy(squares: Float64, scale: Float64 | float) -> Float64:
    """Beyond `scale`, an error counts for less and less."""
    return scale**2 * np.log1p(squares / scale**2)


@inline
def cauchy_weight(square: float, scale: float) -> float:
    return (1 + square / (scale * scale)) ** -0.5


@inline
def chain(
    geometry: Geometry, tangents: Float64, camera: int, point: int, local: Vector, w: float, slope: Vector,
    out: Float64, at: int,
) -> None:  # fmt: skip
    """Fills row `at` with the derivatives by point and pose, from the `slope` by the point's place in camera axes."""
    world = by_point = to_world(geometry.poses, camera, slope, 0.0)
    if len(tangents):
        first, second = row(tangents[point], 0), row(tangents[point], 1)
        lever = to_camera(geometry.poses, camera, row(geometry.anchors, point), 1.0)
        by_point = dot(world, first), dot(world, second), dot(slope, lever)
    turn = cross(local, slope)
    for a in range(3):
        out[at, BY_POINT + a], out[at, BY_CAMERA + a], out[at, BY_CAMERA + 3 + a] = by_point[a], turn[a], -w * world[a]


@inline
def pixel_rows(
    geometry: Geometry, tangents: Float64, camera: int, point: int, local: Vector, w: float, out: Float64
) -> tuple[float, float]:
    """Fills two rows with the derivatives of a projection, and returns its pixel."""
    seen, fx, fy = (
        project(geometry.lenses, camera, local),
        geometry.lenses[camera, FOCAL],
        geometry.lenses[camera, ASPECT],
    )
    chain(geometry, tangents, camera, point, local, w, times(fx, seen.du), out, 0)
    chain(geometry, tangents, camera, point, local, w, times(fy, seen.dv), out, 1)
    out[0, BY_LENS + FOCAL], out[0, BY_LENS + CX] = fx * seen.u, 1
    out[1, BY_LENS + FOCAL], out[1, BY_LENS + ASPECT], out[1, BY_LENS + CY] = fy * seen.v, fy * seen.v, 1
    for term, (du, dv) in enumerate(seen.by_terms):
        out[0, BY_LENS + FIRST_TERM + term], out[1, BY_LENS + FIRST_TERM + term] = fx * du, fy * dv
    return pixel_of(geometry.lenses, camera, seen)
