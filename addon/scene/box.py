"""An import's box: an empty that crops its mesh and splats, and says where a new mesh should spend its triangles."""

from __future__ import annotations

import math
from typing import cast

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ..formats.arrays import Flags, Floats
from . import attributes
from .imports import CROP, GEOMETRY, adopt, crops, parts, world_matrix
from .nodes import add_modifier, modifier_tree
from .settings import settings_of

NODE = "Box"
START_PERCENTILES = (10, 90)  # a new box holds the middle of the scene, so that its effect shows at once


def add_box(root: Object) -> Object:
    remove_box(root)
    box = adopt(root, bpy.data.objects.new(f"{root.name} Box", None), "BOX")
    box.empty_display_type, box.show_in_front = "CUBE", True
    points = np.concatenate([attributes.get(obj, "position") for obj in parts(root, "MESH", "SPLATS")])
    low, high = np.percentile(points, START_PERCENTILES, axis=0)
    margin = 0.05 * (high - low).max()  # or a flat floor would lie in the box's side
    box.location, box.scale = (low + high) / 2, (high - low) / 2 + margin
    for obj in parts(root, *GEOMETRY):
        add_modifier(obj, CROP, _crop_group(box, "FACE" if settings_of(obj).role == "MESH" else "POINT"))
        obj.modifiers.move(len(obj.modifiers) - 1, 0)
    return box


def remove_box(root: Object) -> None:
    for modifier in crops(root):
        group = modifier.node_group
        cast(Object, modifier.id_data).modifiers.remove(modifier)
        if group and not group.users:
            bpy.data.node_groups.remove(group)
    for box in parts(root, "BOX"):
        bpy.data.objects.remove(box)


def kept(obj: Object, positions: Floats) -> Flags:
    """Which of these points, in the object's space, its crop leaves."""
    modifier = cast(bpy.types.NodesModifier | None, obj.modifiers.get(CROP))
    if not (modifier and modifier.show_render):
        return np.ones(len(positions), bool)
    box = cast(bpy.types.NodeSocketObject, modifier.node_group.nodes[NODE].inputs["Object"]).default_value
    to_box = np.array(world_matrix(box).inverted_safe() @ world_matrix(obj))
    return (np.abs(positions @ to_box[:3, :3].T + to_box[:3, 3]) <= box.empty_display_size).all(1)


def box_option(root: Object, box: Object) -> tuple[float, ...]:
    """The box in the result's frame, as `Options.box` takes it."""
    centre, rotation, scale = (world_matrix(root).inverted_safe() @ world_matrix(box)).decompose()
    size = (abs(2 * box.empty_display_size * side) for side in scale[:])
    return (*centre[:], *size, *map(math.degrees, rotation.to_euler("XYZ")[:]))


def _crop_group(box: Object, domain: str) -> NodeTree:
    tree, geometry = modifier_tree("Setpiece Crop")
    placed = tree.node("GeometryNodeObjectInfo", box, transform_space="RELATIVE", name=NODE)["Transform"]
    to_box = tree.node("FunctionNodeInvertMatrix", placed)
    x, y, z = (
        tree.node("FunctionNodeTransformPoint", tree.node("GeometryNodeInputPosition"), to_box).math("ABSOLUTE").xyz()
    )
    half_side = tree.driven("Display Size", "size", box, size="empty_display_size")
    outside = x.math("MAXIMUM", y).math("MAXIMUM", z).math("GREATER_THAN", half_side)
    tree.finish("NodeGroupOutput", tree.node("GeometryNodeDeleteGeometry", geometry, outside, domain=domain))
    return tree.data
