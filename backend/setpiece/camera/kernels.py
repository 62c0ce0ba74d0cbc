"""The lens models and a camera's pose, compiled. `lenses` are rows of `intrinsics.linear`, one for each camera."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from numba.extending import overload

from ..core.arrays import Bools, Float64, Floats, Int32
from ..core.kernels import admit, inline, kernel
from ..core.vectors import Vector
from ..schema import Lens
from . import models
from .intrinsics import ASPECT, CX, CY, FIRST_TERM, FOCAL, MODEL, linear, to_intrinsics
from .models.base import Projection, Terms

UNSEEN = 1e4  # pixels: where a camera puts a point that it has no place for

for _module in (models, *models.MODELS):
    for _function in vars(_module).values():
        if inspect.isfunction(_function) and _function.__module__ == _module.__name__ and _function is not models.pick:
            admit(_function)


@overload(models.pick, jit_options={"forceinline": True})
def _pick(condition: Any, first: Any, second: Any) -> Any:
    def chosen(condition: Any, first: Any, second: Any) -> Any:
        return first if condition else second

    return chosen


def to_pixels(lens: Lens, rays: Floats) -> Float64:
    """As `lens.to_pixels`."""
    flat = np.ascontiguousarray(rays, np.float64).reshape(-1, 3)
    return pixels_of(linear(to_intrinsics(lens)[None]), flat).reshape(*rays.shape[:-1], 2)


def to_rays(lens: Lens, pixels: Floats) -> tuple[Float64, Bools]:
    """As `lens.to_rays`."""
    flat = np.ascontiguousarray(pixels, np.float64).reshape(-1, 2)
    rays, valid = rays_of(linear(to_intrinsics(lens)[None]), np.zeros(len(flat), np.int32), flat)
    return rays.reshape(*pixels.shape[:-1], 3), valid.reshape(pixels.shape[:-1])


@inline
def _terms(lenses: Float64, camera: int) -> Terms:
    at = FIRST_TERM
    first = lenses[camera, at], lenses[camera, at + 1], lenses[camera, at + 2], lenses[camera, at + 3]
    return (*first, lenses[camera, at + 4], lenses[camera, at + 5], lenses[camera, at + 6], lenses[camera, at + 7])


@inline
def project(lenses: Float64, camera: int, local: Vector) -> Projection:
    return models.project(int(lenses[camera, MODEL]), _terms(lenses, camera), local[0], local[1], local[2])


@inline
def pixel_of(lenses: Float64, camera: int, seen: Projection) -> tuple[float, float]:
    if not seen.in_view:
        return -UNSEEN, -UNSEEN
    return lenses[camera, FOCAL] * seen.u + lenses[camera, CX], lenses[camera, ASPECT] * seen.v + lenses[camera, CY]


@inline
def to_pixel(poses: Float64, lenses: Float64, camera: int, point: Vector) -> tuple[float, float]:
    """Where a camera sees a world point."""
    return pixel_of(lenses, camera, project(lenses, camera, to_camera(poses, camera, point, 1.0)))


@inline
def to_ray(lenses: Float64, camera: int, column: float, row: float) -> tuple[Vector, bool]:
    """A pixel's unit ray in camera axes, and whether it has one."""
    u, v = (column - lenses[camera, CX]) / lenses[camera, FOCAL], (row - lenses[camera, CY]) / lenses[camera, ASPECT]
    x, y, z, valid = models.unproject(int(lenses[camera, MODEL]), _terms(lenses, camera), u, v)
    return (x, y, z), valid


@inline
def to_camera(poses: Float64, camera: int, point: Vector, w: float) -> Vector:
    """Of a homogeneous point: `w` is 1 for a position and 0 for a direction."""
    x, y, z = point
    return (
        poses[camera, 0, 0] * x + poses[camera, 0, 1] * y + poses[camera, 0, 2] * z + poses[camera, 0, 3] * w,
        poses[camera, 1, 0] * x + poses[camera, 1, 1] * y + poses[camera, 1, 2] * z + poses[camera, 1, 3] * w,
        poses[camera, 2, 0] * x + poses[camera, 2, 1] * y + poses[camera, 2, 2] * z + poses[camera, 2, 3] * w,
    )


@inline
def to_world(poses: Float64, camera: int, local: Vector, w: float) -> Vector:
    x, y, z = local[0] - poses[camera, 0, 3] * w, local[1] - poses[camera, 1, 3] * w, local[2] - poses[camera, 2, 3] * w
    return (
        poses[camera, 0, 0] * x + poses[camera, 1, 0] * y + poses[camera, 2, 0] * z,
        poses[camera, 0, 1] * x + poses[camera, 1, 1] * y + poses[camera, 2, 1] * z,
        poses[camera, 0, 2] * x + poses[camera, 1, 2] * y + poses[camera, 2, 2] * z,
    )


@kernel
def rays_of(lenses: Float64, cameras: Int32, xy: Float64) -> tuple[Float64, Bools]:
    """(n, 3) unit rays of (n, 2) pixels, each in its own camera's axes, and which pixels have one."""
    rays, valid = np.empty((len(xy), 3)), np.empty(len(xy), np.bool_)
    for i in range(len(xy)):
        (rays[i, 0], rays[i, 1], rays[i, 2]), valid[i] = to_ray(lenses, cameras[i], xy[i, 0], xy[i, 1])
    return rays, valid


@kernel
def pixels_of(lenses: Float64, rays: Float64) -> Float64:
    pixels = np.empty((len(rays), 2))
    for i in range(len(rays)):
        x, y, z = rays[i, 0], rays[i, 1], rays[i, 2]
        seen = project(lenses, 0, (x, y, z))
        pixels[i, 0], pixels[i, 1] = pixel_of(lenses, 0, seen) if models.is_imaged(seen, x, y, z) else (np.nan, np.nan)
    return pixels
