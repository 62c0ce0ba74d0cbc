"""A .blend of our own, which opens looking through the shot's or first photo's camera, in the photos' colours."""

from __future__ import annotations

from pathlib import Path

import bpy
from bpy.types import SpaceFileBrowser, World

from . import cameras, shots, viewport
from .importing import import_result
from .imports import camera_in_use, plates
from .nodes import configure
from .paths import replace_path, stored
from .settings import settings_of

WORLD_GREY = (0.18, 0.18, 0.18)


def save_as_new_file(result: Path, target: Path, copy: Path | None = None, signature: str = "") -> None:
    """Blender's scene has to be empty. The file reads the plates of `copy`, and is not compressed.

    That leaves `signature` where the engine can find it among the file's bytes.
    """
    scene = bpy.context.scene
    root = import_result(scene, result)
    cameras.activate(scene, camera := camera_in_use(scene, root))
    if settings_of(camera).fps:
        shots.use_timing(scene, settings_of(camera).frames, settings_of(camera).fps)
    scene.render.resolution_percentage = 100
    scene.world = _grey_world()
    for space in viewport.spaces(bpy.data.screens):
        viewport.use_photo_colours(scene, space)
        space.region_3d.view_perspective = "CAMERA"
    viewport.use_photo_colours(scene, None)
    for image in (background.image for background in plates(root)):
        plate = (copy or result) / Path(image.filepath).relative_to(result)
        replace_path(image, "filepath_raw", stored(plate, target))
    for area in (area for screen in bpy.data.screens for area in screen.areas):
        for browser in (space for space in area.spaces if isinstance(space, SpaceFileBrowser) and space.params):
            replace_path(browser.params, "directory", b"//")  # Blender starts it in the home folder
    scene["_setpiece_signature"] = signature  # the underscore hides it from the Custom Properties
    target.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(target), compress=False, relative_remap=False)


def _grey_world() -> World:
    """It stands behind what no photo saw, and lights the mesh once that is switched to lit."""
    world = bpy.data.worlds.new("World")
    world.color = WORLD_GREY
    if world.node_tree:  # from Blender 5
        configure(world.node_tree.nodes["Background"], Color=(*WORLD_GREY, 1))
    return world
