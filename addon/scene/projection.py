"""A material that projects a camera's plate. Its nodes read the camera, so it follows the root and the animation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from bpy.types import Material, Object, ShaderNodeTexImage

from ...backend.setpiece.errors import InputError
from . import optics, shots
from .imports import SURFACES, plate_of
from .mesh import finish_unlit
from .nodes import material_tree

MARK = "setpiece_projection"  # a custom property of the material
UNSEEN_GREY = 0.18


def project(camera: Object, objects: Sequence[Object]) -> Material:
    """Fill the objects' own material slots, which leaves their meshes' materials as they are. Gives the material."""
    if not (objects and all(obj.type in SURFACES and not obj.library for obj in objects)):
        raise InputError("Project onto meshes, curves or text of this file.")
    if bare := [obj for obj in objects if obj.data.library and not obj.material_slots]:
        raise InputError(f"{bare[0].name} is linked from another file, and has no material slot.")
    if not plate_of(camera):
        raise InputError(f"{camera.name} has lost its plate, which was its background image.")
    material = _material(camera)
    for obj in objects:
        if not obj.material_slots:
            obj.data.materials.append(None)
        for slot in obj.material_slots:
            slot.link = "OBJECT"
            slot.material = material
    return material


def remove(objects: Sequence[Object]) -> None:
    for slot in (slot for obj in objects for slot in obj.material_slots):
        if slot.link == "OBJECT" and slot.material and slot.material.get(MARK):
            slot.material = None
            slot.link = "DATA"


def _material(camera: Object) -> Material:
    plate, pinhole = plate_of(camera), optics.pinhole(camera, 1.0, whole_plate=True)
    tree, material = material_tree(f"{camera.name} Projection")
    material[MARK] = True
    x, y, z = tree.node("ShaderNodeTexCoord", object=camera)["Object"].xyz()
    zoom = tree.driven("Focal Length", "lens", camera, lens="data.lens") * -pinhole.focal / z
    u, v = (x * zoom + pinhole.cx) / pinhole.width, (y * zoom + (pinhole.height - pinhole.cy)) / pinhole.height
    colour = tree.node("ShaderNodeTexImage", tree.vector(u, v, 0), image=plate.image, extension="EXTEND")
    shots.play_as(cast(ShaderNodeTexImage, colour.node).image_user, plate)
    seen = z.math("LESS_THAN", 0) * u.math("COMPARE", 0.5, 0.5) * v.math("COMPARE", 0.5, 0.5)
    finish_unlit(tree, (colour - UNSEEN_GREY) * seen + UNSEEN_GREY)
    return material
