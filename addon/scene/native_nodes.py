"""Geometry nodes that make Blender 5.3 render its native splats as 3DGS does.

Blender orders splats by where each ray meets them, and 3DGS by their centres' depths. Training relies on the second.
For a render, these nodes therefore flatten each splat into its footprint, where the two orders are the same.
"""

from __future__ import annotations

import bpy
from bpy.types import NodeTree

from .footprints import ROTATION, SCALE, active_camera, footprint, has_no_footprints
from .nodes import modifier_tree

NAME = "Setpiece Splat Footprints"
THICKNESS = 0.01  # of a flattened splat, as a share of its shorter side


def footprint_group() -> NodeTree:
    if NAME in bpy.data.node_groups:
        return bpy.data.node_groups[NAME]
    tree, splats = modifier_tree(NAME)
    across, along = footprint(tree, active_camera(tree))
    turn = (across.dot(along) * 2).math("ARCTAN2", across.dot(across) - along.dot(along)) / 2  # to its principal axes
    cosine, sine = turn.math("COSINE"), turn.math("SINE")
    flat = tree.store(splats, "long_side", across * cosine + along * sine, "FLOAT_VECTOR")
    flat = tree.store(flat, "short_side", along * cosine - across * sine, "FLOAT_VECTOR")
    long, short = tree.attribute("long_side"), tree.attribute("short_side")
    rotation = tree.node("FunctionNodeAxesToRotation", long, short, primary_axis="X", secondary_axis="Y")
    scale = tree.vector(long.math("LENGTH"), short.math("LENGTH"), short.math("LENGTH") * THICKNESS)
    flat = tree.store(tree.store(flat, ROTATION, rotation, "QUATERNION"), SCALE, scale, "FLOAT_VECTOR")
    tree.finish("NodeGroupOutput", has_no_footprints(tree).choose(splats, flat, "GEOMETRY"))
    return tree.data
