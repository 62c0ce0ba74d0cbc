"""A .blend of our own, which opens looking through the first photo's camera, in the photos' colours."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import bpy

from . import cameras, viewport
from .importing import import_result
from .imports import parts


def save_as_new_file(result: Path, target: Path) -> None:
    """Blender's scene has to be empty."""
    scene: Any = bpy.context.scene
    root = import_result(scene, result)
    cameras.activate(scene, parts(root, "CAMERA")[0])
    scene.render.resolution_percentage = 100
    for space in viewport.spaces(bpy.data.screens):
        viewport.use_photo_colours(scene, space)
        space.region_3d.view_perspective = "CAMERA"
    scene.view_settings.view_transform = viewport.VIEW_TRANSFORM
    target.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(target))
