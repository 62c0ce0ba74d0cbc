"""An import is one collection under one root empty. Its objects know their role, so names are the user's to change."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import bpy
from bpy.types import BlendData, CameraBackgroundImage, NodeSocketFloatFactor, Object, Scene
from mathutils import Matrix

from ...backend.setpiece.result.wording import without_home
from ...backend.setpiece.schema import SCALES, SCENE_FILE
from .paths import absolute, given, held_folder
from .settings import settings_of

ROLES = ("NONE", "ROOT", "CAMERA", "MESH", "SPLATS", "SHELL", "BOX", "POINTS", "PLANE")
GEOMETRY = ("MESH", "SPLATS", "SHELL")
SOLID = ("MESH", "POINTS", "SPLATS")  # what gives an import depth
SURFACES = ("MESH", "CURVE", "SURFACE", "FONT", "META")  # the types of object that a plate can be projected onto
LIT_SWITCH = "Lit"  # a node of the mesh's material
CROP = "Crop"  # a modifier
_HELD = "<images of this file>"  # stands for a folder that is another each time Blender starts


def new_root(scene: Scene, name: str) -> Object:
    collection = bpy.data.collections.new(name)
    scene.collection.children.link(collection)
    root = bpy.data.objects.new(collection.name, None)
    settings_of(root).role = "ROOT"
    collection.objects.link(root)
    settings_of(scene).root = root
    return root


def adopt(root: Object, obj: Object, role: str) -> Object:
    obj.parent, settings_of(obj).role = root, role
    root.users_collection[0].objects.link(obj)
    return obj


def role_of(obj: Object) -> str:
    """Reading `obj.setpiece` would add an empty property to one of the user's own objects."""
    return settings_of(obj).role if obj.is_property_set("setpiece") else "NONE"


def roots(holder: Scene | BlendData) -> list[Object]:
    """Of a scene, or of `bpy.data`."""
    return [obj for obj in holder.objects if obj.type == "EMPTY" and role_of(obj) == "ROOT"]


def current_root(scene: Scene) -> Any:
    """The import that the panel shows; None in a scene that has none."""
    chosen = settings_of(scene).root
    return chosen if chosen and chosen.users_collection else next(reversed(roots(scene)), None)


def parts(root: Object, *roles: str) -> list[Object]:
    """In the order of their names, less those that the user deleted."""
    return [obj for obj in root.children if role_of(obj) in roles and obj.users_collection]


def world_matrix(obj: Object) -> Matrix:
    """Blender leaves `matrix_world` stale on an object that is hidden."""
    if obj.visible_get():
        return obj.matrix_world
    return world_matrix(obj.parent) @ obj.matrix_parent_inverse @ obj.matrix_basis if obj.parent else obj.matrix_basis


def shot_of(root: Object) -> Object | None:
    """The animated camera; None for an import of photos alone."""
    return next((camera for camera in parts(root, "CAMERA") if settings_of(camera).fps), None)


def camera_in_use(scene: Scene, root: Object) -> Object | None:
    """The scene's camera if it is the import's, else the shot's, else the first photo's; None if it has none."""
    cameras = parts(root, "CAMERA")
    return scene.camera if scene.camera in cameras else shot_of(root) or next(iter(cameras), None)


def metres_per_unit(scene: Scene, root: Object) -> float:
    """How long a unit of the result's frame is in this scene."""
    return float(world_matrix(root).median_scale * unit_length(scene))


def unit_length(scene: Scene) -> float:
    """Of one Blender unit, in metres."""
    return 1.0 if scene.unit_settings.system == "NONE" else float(scene.unit_settings.scale_length)


def has_real_scale(scene: Scene, root: Object) -> bool:
    """True for a result in metres or after a length was given, until the root or the scene's unit is rescaled."""
    return math.isclose(settings_of(root).real_scale, metres_per_unit(scene, root), rel_tol=1e-4)


def scale_in_words(scene: Scene, root: Object) -> str:
    if not has_real_scale(scene, root):
        return "Scale is arbitrary"
    source = SCALES.get(settings_of(root).scale_from) if settings_of(root).real_scale == 1 else None
    return f"Scale is real, {source}" if source else "Scale is real"


def show(obj: Object, shown: bool) -> None:
    obj.hide_viewport = obj.hide_render = not shown


def plates(root: Object) -> list[CameraBackgroundImage]:
    return [background for camera in parts(root, "CAMERA") if (background := plate_of(camera))]


def result_of(root: Object) -> Path | None:
    """The result folder, found through a plate, whose path Blender keeps right when the .blend is saved elsewhere."""
    for background in plates(root)[:1]:
        folders = absolute(background.image.filepath, background.image.library).parents
        return next((folder for folder in folders if (folder / SCENE_FILE).is_file()), None)
    return None


def photos_of(root: Object) -> list[Path]:
    """The inputs that made an import; none if it came from a folder."""
    return [given(path.replace(_HELD, str(held_folder()))) for path in json.loads(settings_of(root).inputs or "[]")]


def remember_photos(root: Object, inputs: Sequence[Path]) -> None:
    settings_of(root).inputs = json.dumps(
        [without_home(str(path).replace(str(held_folder()), _HELD)) for path in inputs]
    )


def plate_of(camera: Object) -> CameraBackgroundImage | None:
    """The camera's background; None if the user removed it."""
    return next((background for background in camera.data.background_images if background.image), None)


def lit_switch(obj: Object) -> NodeSocketFloatFactor | None:
    """The socket that holds 0 for unlit and 1 for lit; None if the user replaced the material."""
    tree = obj.active_material and obj.active_material.node_tree
    node = tree and tree.nodes.get(LIT_SWITCH)
    return node.inputs[0] if node else None


def crops(root: Object) -> list[bpy.types.NodesModifier]:
    return [
        cast(bpy.types.NodesModifier, obj.modifiers[CROP]) for obj in parts(root, *GEOMETRY) if CROP in obj.modifiers
    ]
