"""A .blend of our own, which opens looking through the shot's or first photo's camera, in the photos' colours."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import bpy

from . import cameras, shots, viewport
from .importing import import_result
from .imports import camera_in_use

WORLD_GREY = (0.18, 0.18, 0.18)


def save_as_new_file(result: Path, target: Path) -> None:
    """Blender's scene has to be empty."""
    scene: Any = bpy.context.scene
    root = import_result(scene, result)
    cameras.activate(scene, camera := camera_in_use(scene, root))
    if camera.setpiece.fps:
        shots.use_timing(scene, camera.setpiece.frames, camera.setpiece.fps)
    scene.render.resolution_percentage = 100
    scene.world = _grey_world()
    for space in viewport.spaces(bpy.data.screens):
        viewport.use_photo_colours(scene, space)
        space.region_3d.view_perspective = "CAMERA"
    scene.view_settings.view_transform = viewport.VIEW_TRANSFORM
    target.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(target))


def _grey_world() -> Any:
    """It stands behind what no photo saw, and lights the mesh once that is switched to lit."""
    world: Any = bpy.data.worlds.new("World")
    world.color = WORLD_GREY
    if world.node_tree:  # from Blender 5
        world.node_tree.nodes["Background"].inputs["Color"].default_value[:3] = WORLD_GREY
    return world
