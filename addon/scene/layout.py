"""Scale, floor, origin and axis. Points are in the world, and only the root moves."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix, Vector

from ...backend.setpiece.errors import InputError
from . import cameras
from .imports import SOLID, metres_per_unit, parts, world_matrix
from .settings import settings_of

Point = Sequence[float]

UP = Vector((0, 0, 1))
AXES = {"X": 0.0, "Y": math.pi / 2, "-X": math.pi, "-Y": -math.pi / 2}
_TOO_CLOSE = 1e-4  # in the result's units: a tenth of a millimetre in a result that has metres
_THINNEST = 0.01  # a floor's points must spread across their line by this share of their spread along it


def place(root: Object, matrix: Matrix) -> None:
    root.matrix_world = matrix
    cameras.fit_clipping(root, matrix.median_scale)


def move(root: Object, change: Matrix) -> None:
    place(root, change @ world_matrix(root))


def set_scale(scene: Scene, root: Object, first: Point, second: Point, distance: float) -> None:
    """About the world's origin, so that a floor and an origin that were set stay."""
    _check_length(distance)
    span = (Vector(second) - Vector(first)).length
    if not span > _TOO_CLOSE * world_matrix(root).median_scale:
        raise InputError("The two points are in one place. Pick two that are far apart.")
    move(root, Matrix.Scale(distance / span, 4))
    settings_of(root).real_scale = metres_per_unit(scene, root)


def set_camera_height(scene: Scene, root: Object, camera: Object, height: float) -> None:
    """Above Z = 0. An import that has only cameras has no scale, and is lifted instead."""
    _check_length(height)
    present = world_matrix(camera).translation.z
    if not parts(root, *SOLID):
        move(root, Matrix.Translation((0, 0, height - present)))
    elif present > _TOO_CLOSE * world_matrix(root).median_scale:
        set_scale(scene, root, (0, 0, 0), (0, 0, present), height)
    else:
        raise InputError(f"{camera.name} is not above the floor. Set the floor first.")


def set_floor(root: Object, points: Sequence[Point]) -> None:
    """Tilt and lift the plane that fits the points best to Z = 0, with the cameras above it."""
    given = np.array(points, float).reshape(-1, 3)
    if len(given) < 3 or not np.isfinite(given).all():
        raise InputError("A floor needs three points.")
    centre = given.mean(0)
    _, spread, axes = np.linalg.svd(given - centre, full_matrices=False)
    if not spread[1] > _THINNEST * spread[0]:
        raise InputError("The points lie on one line. Pick three that make a wide triangle.")
    eyes = [world_matrix(camera).translation[:] for camera in parts(root, "CAMERA")]
    above = np.median(eyes, axis=0) - centre if eyes else np.array(UP)
    normal = Vector(axes[2] if axes[2] @ above > 0 else -axes[2])
    tilt = normal.rotation_difference(UP).to_matrix().to_4x4()
    move(root, Matrix.Translation((*centre[:2], 0)) @ tilt @ Matrix.Translation(-centre))


def set_origin(root: Object, point: Point) -> None:
    if not np.isfinite(point).all():
        raise InputError("The origin must be a point of finite numbers.")
    move(root, Matrix.Translation([-number for number in point]))


def set_axis(root: Object, first: Point, second: Point, axis: str) -> None:
    """Turn about Z until the way from the first point to the second, seen from above, runs along the axis."""
    if axis not in AXES:
        raise InputError(f"The axis is one of {', '.join(AXES)}, not {axis!r}.")
    way = Vector(second) - Vector(first)
    if not way.xy.length > max(_THINNEST * way.length, _TOO_CLOSE * world_matrix(root).median_scale):
        raise InputError("One point is on or above the other. Pick two that are far apart along the floor.")
    move(root, Matrix.Rotation(AXES[axis] - math.atan2(way.y, way.x), 4, "Z"))


def _check_length(length: float) -> None:
    if not 0 < length < math.inf:
        raise InputError(f"The length must be above zero, not {length:g}.")
