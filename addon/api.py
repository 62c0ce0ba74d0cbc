"""Setpiece for scripts, and what its buttons do. Bad input raises InputError, and leaves the scene as it was.

Points are in the world, and lengths in Blender units. A path may start with `//`. docs/blender-python.md has examples.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

import bpy
from bpy.types import Material, Object, Scene

from ..backend.setpiece.errors import InputError
from ..backend.setpiece.events import Progress
from ..backend.setpiece.options import Options
from . import reconstruction
from .engine import jobs, models
from .engine.environment import current_engine, private_engine
from .engine.jobs import Job
from .handover import available_formats
from .handover.folder import write_export
from .scene import compositing, importing, imports, layout, paths, planes, projection, splat_import
from .scene.layout import Point

PathLike = str | os.PathLike[str]
Role = Literal["CAMERA", "MESH", "POINTS", "PLANE", "SPLATS", "SHELL", "BOX"]


def reconstruct(
    inputs: Sequence[PathLike], options: Options | None = None, *, results: PathLike = "", add: bool = False
) -> Object:
    """As `start_reconstruction`, but wait for the job. Gives the new import's root."""
    start_reconstruction(inputs, options, results=results, add=add).finish()
    return imports.current_root(bpy.context.scene)


def start_reconstruction(
    inputs: Sequence[PathLike], options: Options | None = None, *, results: PathLike = "", add: bool = False
) -> Job:
    """Run the engine on photos, folders and a shot, into a new folder inside `results`, and then import that.

    It takes over what it can from the scene's current import, and with the same inputs lands where that one stands.
    With `add`, the inputs join those of that import, whose cameras stay where they are."""
    _check_idle()
    if isinstance(inputs, str | os.PathLike):
        raise InputError("Give the inputs as a list, even if there is only one.")
    options = options or Options()
    masks, cameras = (paths.given(path) if path else None for path in (options.masks, options.cameras))
    options = dataclasses.replace(options, masks=masks, cameras=cameras)
    return reconstruction.start(_scene(), [paths.given(path) for path in inputs], options, os.fspath(results), add)


def import_result(folder: PathLike) -> Object:
    """Add a result folder to the scene, and give the new root."""
    return importing.import_result(bpy.context.scene, paths.given(folder))


def import_splats(file: PathLike, up: Literal["AUTO", "Z", "Y", "-Y"] = "AUTO") -> Object:
    """Add a PLY, SPZ, .splat or SOG file to the scene, and give the new root. `up` is the file's upward axis."""
    return splat_import.import_splats(_scene(), [paths.given(file)], up)[0]


def parts(root: Object, role: Role) -> list[Object]:
    """An import's objects of one kind, in the order of their names."""
    return imports.parts(root, role)


def camera_of(root: Object) -> Object:
    """The scene's camera if it belongs to this import, else the shot's, else the first photo's."""
    if not (camera := imports.camera_in_use(_scene(root), root)):
        raise InputError(f"{root.name} has no camera.")
    return camera


def has_real_scale(root: Object) -> bool:
    return imports.has_real_scale(_scene(root), root)


def set_scale(root: Object, first: Point, second: Point, distance: float) -> None:
    """Scale the import about the world's origin until the two points are this far apart."""
    layout.set_scale(_scene(root), root, first, second, distance)
    _scene()


def set_camera_height(root: Object, height: float) -> None:
    """Scale the import until `camera_of(root)` is this high above Z = 0 in the current frame."""
    layout.set_camera_height(_scene(root), root, camera_of(root), height)
    _scene()


def set_floor(root: Object, points: Sequence[Point]) -> None:
    """Level the import and lift it, so that three or more points lie at Z = 0."""
    _scene(root)
    layout.set_floor(root, points)
    _scene()


def set_origin(root: Object, point: Point) -> None:
    """Move the import until the point is the world's origin."""
    _scene(root)
    layout.set_origin(root, point)
    _scene()


def set_axis(root: Object, first: Point, second: Point, axis: Literal["X", "Y", "-X", "-Y"] = "X") -> None:
    """Turn the import about Z until the way from the first point to the second runs along the axis."""
    _scene(root)
    layout.set_axis(root, first, second, axis)
    _scene()


def level(root: Object) -> None:
    """Find the floor and put it at Z = 0, with the largest wall along an axis."""
    _scene(root)
    planes.level(root)
    _scene()


def find_planes(root: Object) -> list[Object]:
    """Add the floor and the walls as rectangles, and give them, the floor first."""
    _scene(root)
    found = planes.add_planes(root)
    _scene()
    return found


def set_up_shot(root: Object) -> None:
    """Give the scene the resolution and timing of `camera_of(root)`, a shadow catcher, and the plate to render over."""
    compositing.set_up_shot(_scene(root), root, camera_of(root))


def project(camera: Object, objects: Sequence[Object]) -> Material:
    """Give the objects a material that projects the plate of one of an import's cameras."""
    if imports.role_of(camera) != "CAMERA":
        raise InputError(f"{camera.name} is not a camera of an import.")
    return projection.project(camera, objects)


def remove_projection(objects: Sequence[Object]) -> None:
    """Give the objects their meshes' materials back."""
    projection.remove(objects)


def export(root: Object, folder: PathLike, formats: Collection[str] | None = None) -> Path:
    """Write the import as it is laid out to a new folder inside `folder`, and give that.

    The formats are usd, alembic, chan, colmap, nerfstudio and plates; by default all that this Blender can write."""
    return write_export(_scene(root), root, paths.given(folder), available_formats() if formats is None else formats)


def set_up_engine(torch: str | None = None, download: bool = False, afresh: bool = False) -> Job:
    """Make or mend the private engine. `download` is the user's consent to use the network."""
    _check_idle()
    engine = private_engine(torch, afresh)
    return jobs.start(Job("SET_UP", [engine.set_up_command(download)], Progress("Setting up", 0, 0, None)))


def check_engine() -> Job:
    _check_idle()
    engine = current_engine()
    return jobs.start(Job("CHECK", [*engine.mending(), engine.command("doctor")], Progress("Checking", 0, 0, None)))


def download_model(name: str) -> Job:
    """This needs Blender's online access. A download that was stopped goes on where it was."""
    _check_idle()
    return models.start("download", name)


def remove_model(name: str) -> Job:
    _check_idle()
    return models.start("remove", name)


def _scene(root: Object | None = None) -> Scene:
    """The current scene, with its objects' matrices brought up to date. A root that is given must be in it."""
    if root is not None and root not in imports.roots(bpy.context.scene):
        raise InputError(f"{root.name} is not the root of an import in this scene.")
    bpy.context.view_layer.update()
    return bpy.context.scene


def _check_idle() -> None:
    if jobs.running():
        raise InputError(jobs.BUSY)
