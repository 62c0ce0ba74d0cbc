"""Brings a result folder, or another tool's splats, into a scene. Files are read before anything is made."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mathutils import Matrix

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.schema import read_scene
from ..formats.glb import read_glb
from ..formats.ply import read_ply
from ..formats.splats import TO_Z_UP
from . import cameras
from .imports import adopt, new_root, show
from .mesh import mesh_object
from .splats import prepare_to_render, splat_object


def import_result(scene: Any, folder: Path) -> Any:
    """Give the new root. What the user should know about the import is in its `setpiece.notes`."""
    result = read_scene(folder)
    surface = read_glb(folder / result.mesh.file) if result.mesh else None
    splats = read_ply(folder / result.splats.file) if result.splats else None
    if not result.cameras:
        raise InputError(f"{folder} has no cameras.")

    root = new_root(scene, folder.name)
    root.empty_display_size = size = cameras.display_size(result.cameras)
    for camera in result.cameras:
        adopt(root, cameras.camera_object(camera, folder, size), "CAMERA")
    notes = list(result.notices)
    if surface:
        adopt(root, mesh_object(surface, f"{root.name} Mesh"), "MESH")
    if splats and result.splats:
        near = len(splats) - result.splats.shell
        for role, part in (("SPLATS", splats[:near]), ("SHELL", splats[near:])):
            if part:
                obj = adopt(root, splat_object(part, f"{root.name} {role.title()}"), role)
                show(obj, surface is None)  # they lie where the mesh lies
        notes += prepare_to_render(scene)
    if lost := [camera.plate for camera in result.cameras if not (folder / camera.plate).is_file()]:
        notes.append(f"Plates missing from the result folder: {len(lost)}, such as {lost[0]}.")
    root.setpiece.notes = "\n".join(notes)
    return root


def import_splats(scene: Any, path: Path, up: str) -> Any:
    splats = read_ply(path)
    if not splats:
        raise InputError(f"No splat in {path.name} has finite numbers.")
    root = new_root(scene, path.stem)
    root.matrix_basis = Matrix(TO_Z_UP[up].tolist())
    adopt(root, splat_object(splats, f"{root.name} Splats"), "SPLATS")
    root.setpiece.notes = "\n".join(prepare_to_render(scene))
    return root
