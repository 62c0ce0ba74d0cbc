"""Brings a result folder into a scene. Files are read before anything is made."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.ingest.sequences import numbered
from ...backend.setpiece.result.reading import read_scene
from ...backend.setpiece.schema import SCALES, with_sides
from ..formats.colmap import read_points
from ..formats.glb import read_glb
from ..formats.ply import read_ply
from . import cameras, layout, shots
from .imports import adopt, new_root, show, unit_length
from .mesh import mesh_object, points_object
from .settings import settings_of
from .splats import prepare_to_render, splat_object


def import_result(scene: Scene, folder: Path) -> Object:
    """Give the new root. What the user should know about the import is in its `setpiece.notes`."""
    result = read_scene(folder)
    surface = read_glb(folder / result.mesh.file) if result.mesh else None
    splats = read_ply(folder / result.splats.file) if result.splats else None
    ties = read_points(folder / "colmap").positions if (folder / "colmap").is_dir() else ()
    shot = result.shot if result.shot and result.shot.frames else None
    if not (result.cameras or shot):
        raise InputError(f"{folder} has no cameras.")

    root = new_root(scene, folder.name)
    root.empty_display_size = size = cameras.display_size([*result.cameras, *(shot.frames if shot else ())])
    for camera in with_sides(result.cameras):
        adopt(root, cameras.camera_object(camera, folder, size), "CAMERA")
    notes = list(result.notices)
    plates = [camera.plate for camera in with_sides(result.cameras)]
    if shot:
        animated, remarks = shots.shot_camera(shot, folder, size)
        adopt(root, animated, "CAMERA")
        notes += remarks
        plates += [numbered(shot.plate, frame.number) for frame in shot.frames]
    layout.place(root, Matrix.Scale(1 / unit_length(scene), 4))  # the result's units are metres, or of their order
    if result.scale in SCALES:
        settings_of(root).real_scale, settings_of(root).scale_from = 1, result.scale
    if len(ties):
        points = adopt(root, points_object(np.asarray(ties), f"{root.name} Points"), "POINTS")
        show(points, not (surface or splats))
    if surface:
        adopt(root, mesh_object(surface, f"{root.name} Mesh"), "MESH")
    if splats and result.splats:
        near = len(splats) - result.splats.shell
        for role, part in (("SPLATS", splats[:near]), ("SHELL", splats[near:])):
            if part:
                obj = adopt(root, splat_object(part, f"{root.name} {role.title()}"), role)
                show(obj, surface is None)  # they lie where the mesh lies
        notes += prepare_to_render(scene)
    if lost := [plate for plate in plates if not (folder / plate).is_file()]:
        notes.append(f"Plates missing from the result folder: {len(lost)}, such as {lost[0]}.")
    settings_of(root).notes = "\n".join(notes)
    return root
