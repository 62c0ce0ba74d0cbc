"""A Blender camera for each photo, and looking through it."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...backend.setpiece.schema import Camera
from ..formats.splats import Array
from .paths import stored

PLATE_OPACITY = 0.5
DISPLAY_SHARE = 0.07  # a camera's drawn size, as a share of how far the cameras spread


def pose(camera: Camera) -> Array:
    """(4, 4) camera to world, in Blender's camera axes: x right, y up, looking down -z."""
    rows, matrix = np.array(camera.world_to_camera), np.eye(4)
    # Not `linalg.inv`, which waits for its own threads while the engine has the cores.
    matrix[:3] = np.column_stack([rows[:, :3].T * [1, -1, -1], -rows[:, 3] @ rows[:, :3]])
    return matrix


def display_size(cameras: tuple[Camera, ...]) -> float:
    centres = np.array([pose(camera)[:3, 3] for camera in cameras])
    return DISPLAY_SHARE * float(np.linalg.norm(np.ptp(centres, axis=0))) or 1.0


def camera_object(camera: Camera, result: Path, size: float) -> Any:
    name, pinhole = PurePosixPath(camera.name).name, camera.pinhole
    data = bpy.data.cameras.new(name)
    data.sensor_fit = "HORIZONTAL"
    data.lens = pinhole.focal * data.sensor_width / pinhole.width
    data.shift_x = (pinhole.width / 2 - pinhole.cx) / pinhole.width
    data.shift_y = (pinhole.cy - pinhole.height / 2) / pinhole.width
    data.display_size = size
    data.clip_start, data.clip_end = min(0.1, size / 10), max(1e4, size * 1e4)  # the shell is far away

    plate = bpy.data.images.new(name, 1, 1)  # unlike `load`, this lets a result that lost a plate come in
    plate.source, plate.filepath = "FILE", stored(result / camera.plate)
    background = data.background_images.new()
    background.image, background.display_depth, background.alpha = plate, "FRONT", PLATE_OPACITY
    data.show_background_images = True

    obj: Any = bpy.data.objects.new(name, data)
    obj.matrix_basis = Matrix(pose(camera).tolist())
    obj.setpiece.photo, obj.setpiece.resolution = camera.name, (pinhole.width, pinhole.height)
    return obj


def activate(scene: Any, camera: Any) -> None:
    """Make it the scene's camera, at its photo's resolution."""
    scene.camera = camera
    scene.render.resolution_x, scene.render.resolution_y = camera.setpiece.resolution
    scene.render.pixel_aspect_x = scene.render.pixel_aspect_y = 1
