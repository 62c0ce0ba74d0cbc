"""The point of an import that lies under the pointer, and the marks on those that were picked."""

from __future__ import annotations

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Area, Object, Region, RegionView3D
from bpy_extras import view3d_utils
from mathutils import Vector

from ..scene import attributes
from ..scene.imports import parts
from ..scene.planes import transformed
from .overlay import CAMERA_COLOUR

REACH = 10  # pixels from a click within which a tie point is taken
ARM = 9  # of a mark's cross, in pixels


def point_at(root: Object, area: Area, x: int, y: int) -> Vector | None:
    """For a pixel of the window."""
    for region in area.regions:
        pixel = x - region.x, y - region.y
        if region.type == "WINDOW" and 0 <= pixel[0] < region.width and 0 <= pixel[1] < region.height:
            return point_in_view(root, region, region.data, pixel)
    return None


def point_in_view(root: Object, region: Region, view: RegionView3D, pixel: tuple[float, float]) -> Vector | None:
    """A tie point near the pixel, if they are shown and the mesh does not hide it; or else the surface under it."""
    origin = view3d_utils.region_2d_to_origin_3d(region, view, pixel, clamp=10 * view.view_distance)
    direction = view3d_utils.region_2d_to_vector_3d(region, view, pixel)
    surfaces = _shown(root, "MESH") or _shown(root, "PLANE")
    hits = [hit for obj in surfaces if (hit := _hit(obj, origin, direction)) is not None]
    hit = min(hits, key=lambda hit: (hit - origin).length, default=None)
    for obj in _shown(root, "POINTS"):
        points = transformed(attributes.get(obj, "position"), np.array(obj.matrix_world))
        clip = np.insert(points, 3, 1, axis=1) @ np.array(view.perspective_matrix).T
        depths = (points - np.array(origin)) @ np.array(direction)
        ahead = (clip[:, 3] > 0) & (depths < (np.inf if hit is None else 1.05 * (hit - origin).length))
        pixels = (clip[ahead, :2] / clip[ahead, 3:] + 1) / 2 * [region.width, region.height]
        misses = np.linalg.norm(pixels - pixel, axis=1)
        if len(misses) and misses.min() < REACH * _ui_scale():
            return Vector(points[ahead][misses.argmin()])
    return hit


def draw(points: Sequence[Vector]) -> None:
    import gpu  # a background Blender has none
    from gpu_extras.batch import batch_for_shader

    context = bpy.context
    region, view, arm = context.region, context.region_data, ARM * _ui_scale()
    found = (view3d_utils.location_3d_to_region_2d(region, view, point) for point in points)
    pixels = [pixel[:] for pixel in filter(None, found)]
    ends = [(x + dx, y + dy, 0) for x, y in pixels for dx, dy in ((-arm, 0), (arm, 0), (0, -arm), (0, arm))]
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.bind()
    shader.uniform_float("viewportSize", (region.width, region.height))
    for width, colour in ((5, (0, 0, 0, 1)), (2, CAMERA_COLOUR)) if ends else ():
        shader.uniform_float("lineWidth", width * _ui_scale())
        shader.uniform_float("color", colour)
        batch_for_shader(shader, "LINES", {"pos": ends}).draw(shader)


def _shown(root: Object, role: str) -> list[Object]:
    return [obj for obj in parts(root, role) if obj.visible_get()]


def _hit(obj: Object, origin: Vector, direction: Vector) -> Vector | None:
    to_object = obj.matrix_world.inverted_safe()
    found, place, _, _ = obj.ray_cast(to_object @ origin, to_object.to_3x3() @ direction)
    return obj.matrix_world @ place if found else None


def _ui_scale() -> float:
    return float(bpy.context.preferences.system.ui_scale) or 1.0
