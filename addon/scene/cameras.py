"""A Blender camera for each photo, and looking through it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...backend.setpiece.schema import Camera, Frame
from ..formats.arrays import Float64s
from . import optics
from .imports import parts
from .paths import stored
from .settings import settings_of

PLATE_OPACITY = 0.5
DISPLAY_SHARE = 0.07  # a camera's drawn size, as a share of how far the cameras spread
SMALLEST_DISPLAY = 0.05  # of their distance from the origin, under the subject; for cameras that stand close together
FLIP = np.array([1, -1, -1])  # between OpenCV's camera axes and Blender's


def pose(camera: Camera | Frame) -> Float64s:
    """(4, 4) camera to world, in Blender's camera axes: x right, y up, looking down -z."""
    rows, matrix = np.array(camera.world_to_camera), np.eye(4)
    # Not `linalg.inv`, which waits for its own threads while the engine has the cores.
    matrix[:3] = np.column_stack([rows[:, :3].T * FLIP, -rows[:, 3] @ rows[:, :3]])
    return matrix


def display_size(cameras: Sequence[Camera | Frame]) -> float:
    centres = np.array([pose(camera)[:3, 3] for camera in cameras])
    spread, distance = np.linalg.norm([np.ptp(centres, axis=0), centres[len(centres) // 2]], axis=1).tolist()
    return float(max(DISPLAY_SHARE * spread, SMALLEST_DISPLAY * distance) or SMALLEST_DISPLAY)


def with_plate(name: str, plate: Path, size: float) -> Object:
    """A camera object that has this picture as its background."""
    short = PurePosixPath(name).name
    data = bpy.data.cameras.new(short)
    data.display_size = size
    image = bpy.data.images.new(short, 1, 1)  # unlike `load`, this lets a result that lost a plate come in
    image.source, image.filepath = "FILE", stored(plate)
    background = data.background_images.new()
    background.image, background.display_depth, background.alpha = image, "FRONT", PLATE_OPACITY
    data.show_background_images = True
    obj = bpy.data.objects.new(short, data)
    settings_of(obj).photo = name
    return obj


def camera_object(camera: Camera, result: Path, size: float) -> Object:
    obj = with_plate(camera.name, result / camera.plate, size)
    optics.fit(obj, camera.pinhole, camera.sensor_mm)
    obj.matrix_basis, settings_of(obj).checked = Matrix(pose(camera).tolist()), camera.checked
    return obj


def fit_clipping(root: Object, scale: float) -> None:
    """A camera's clipping distances do not scale with its parent."""
    for camera in parts(root, "CAMERA"):
        data, size = camera.data, camera.data.display_size
        data.clip_start, data.clip_end = scale * min(0.1, size / 10), scale * max(1e4, size * 1e4)  # the shell is far


def activate(scene: Scene, camera: Object) -> None:
    """Make it the scene's camera, at its photo's resolution."""
    scene.camera = camera
    scene.render.resolution_x, scene.render.resolution_y = settings_of(camera).resolution
    scene.render.pixel_aspect_x = scene.render.pixel_aspect_y = 1
