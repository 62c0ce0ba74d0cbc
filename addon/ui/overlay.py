"""Cameras and tie points, drawn in the viewport between the solve and the import."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, cast

import bpy
import numpy as np
from bpy.types import SpaceView3D
from mathutils import Matrix

from ...backend.setpiece.events import Solved
from ...backend.setpiece.schema import Camera
from ..formats.arrays import Float32s, Float64s
from ..scene import cameras, viewport
from ..scene.imports import unit_length

if TYPE_CHECKING:
    from gpu.types import GPUBatch, GPUShader

CAMERA_COLOUR = (1.0, 0.63, 0.16, 1.0)
POINT_SIZE = 4
_EDGES = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]  # among a camera's centre and its picture's corners


@dataclass
class Overlay:
    lines: Float32s  # (2n, 3)
    points: Float32s  # (m, 6): position and sRGB
    placement: Matrix
    handler: object = None
    batches: list[tuple[GPUShader, GPUBatch]] = field(default_factory=list)


shown: Overlay | None = None


def show(solved: Solved, placement: Matrix | None) -> None:
    global shown
    hide()
    if not solved.cameras:
        return
    size = cameras.display_size(solved.cameras)
    lines = np.concatenate([_frustum(camera, size) for camera in solved.cameras], dtype=np.float32)
    matrix = placement or Matrix.Scale(1 / unit_length(bpy.context.scene), 4)
    shown = Overlay(lines, np.array(solved.points, np.float32).reshape(-1, 6), matrix)
    shown.handler = bpy.types.SpaceView3D.draw_handler_add(_draw, (shown,), "WINDOW", "POST_VIEW")
    screens = [window.screen for window in bpy.context.window_manager.windows]
    if not placement:
        for space in viewport.spaces(screens):
            viewport.frame_poses(space, [matrix @ Matrix(cameras.pose(each).tolist()) for each in solved.cameras])
    for area in (area for screen in screens for area in screen.areas):
        area.tag_redraw()


def hide() -> None:
    global shown
    if shown:
        bpy.types.SpaceView3D.draw_handler_remove(shown.handler, "WINDOW")
    shown = None


def _frustum(camera: Camera, size: float) -> Float64s:
    lens, pose = camera.pinhole, cameras.pose(camera)
    pixels = [(0, 0), (lens.width, 0), (lens.width, lens.height), (0, lens.height)]
    corners = np.array([(0, 0, 0), *((x - lens.cx, lens.cy - y, -lens.focal) for x, y in pixels)]) * size / lens.width
    return (corners @ pose[:3, :3].T + pose[:3, 3])[_EDGES]


def _draw(overlay: Overlay) -> None:
    import gpu  # a background Blender has none

    if not cast(SpaceView3D, bpy.context.space_data).overlay.show_overlays:
        return
    overlay.batches = overlay.batches or _batches(overlay)
    with gpu.matrix.push_pop():  # type: ignore[attr-defined]
        gpu.matrix.multiply_matrix(overlay.placement)
        gpu.state.point_size_set(POINT_SIZE * bpy.context.preferences.system.ui_scale)
        for shader, batch in overlay.batches:
            batch.draw(shader)
        gpu.state.point_size_set(1)


def _batches(overlay: Overlay) -> list[tuple[GPUShader, GPUBatch]]:
    import gpu
    from gpu_extras.batch import batch_for_shader

    line_colours = np.tile(CAMERA_COLOUR, (len(overlay.lines), 1))
    point_colours = np.insert(overlay.points[:, 3:], 3, 1, axis=1)
    for_points = "POINT_FLAT_COLOR" if bpy.app.version >= (4, 5, 0) else "FLAT_COLOR"  # Vulkan and Metal need it
    batches = []
    kind: Literal["LINES", "POINTS"]
    for name, kind, positions, colours in (
        ("FLAT_COLOR", "LINES", overlay.lines, line_colours),
        (for_points, "POINTS", overlay.points[:, :3], point_colours),
    ):
        if len(positions):
            shader, data = gpu.shader.from_builtin(name), {"pos": positions.tolist(), "color": colours.tolist()}
            batches.append((shader, batch_for_shader(shader, kind, data)))
    return batches
