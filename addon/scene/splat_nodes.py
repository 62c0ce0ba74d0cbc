"""Geometry nodes that draw splats before Blender 5.3, one quad each.

A render through a perspective camera gets what 3DGS draws: each Gaussian's footprint, on a plane parallel to the
picture. The viewport cannot tell the nodes where it looks from, so there each quad lies along its Gaussian's two
longest axes.
"""

from __future__ import annotations

from typing import NamedTuple

import bpy
from bpy.types import NodeTree

from ..formats import harmonics
from .footprints import BASE, ROTATION, SCALE, active_camera, footprint, has_no_footprints
from .nodes import Socket, Tree, modifier_tree
from .splat_material import COLOUR, OFFSET, palette_uv, splat_material

FAINTEST = 1 / 128  # a rendered quad reaches as far as its splat is this opaque
FAINTEST_IN_VIEWPORT = 0.25  # Solid mode draws quads opaque, so they keep to the splat's core


class Quads(NamedTuple):
    """Fields on the splats."""

    across: Socket  # one standard deviation along each side
    along: Socket
    srgb: Socket
    faintest: float


def harmonic_name(index: int) -> str:
    return f"radiance:sh_{index - 1}"


def quad_group(degree: int) -> NodeTree:
    name = f"Setpiece Splats, Degree {degree}"
    if name in bpy.data.node_groups:
        return bpy.data.node_groups[name]
    tree, splats = modifier_tree(name)
    lying, facing = (_mesh(tree, splats, quads) for quads in (_lying(tree), _facing(tree, harmonics.COUNTS[degree])))
    mesh = has_no_footprints(tree).choose(lying, facing, "GEOMETRY")
    tree.finish("NodeGroupOutput", tree.node("GeometryNodeSetMaterial", mesh, Material=splat_material()))
    return tree.data


def _lying(tree: Tree) -> Quads:
    scale, rotation = tree.attribute(SCALE), tree.attribute(ROTATION, "QUATERNION")
    x, y, z = scale.xyz()
    across = x.math("GREATER_THAN", y).choose(tree.vector(x, 0, 0), tree.vector(0, y, 0))
    shorter = x.math("GREATER_THAN", y).choose(tree.vector(0, y, 0), tree.vector(x, 0, 0))
    along = z.math("GREATER_THAN", x.math("MINIMUM", y)).choose(tree.vector(0, 0, z), shorter)
    across, along = (tree.node("FunctionNodeRotateVector", side, rotation) for side in (across, along))
    return Quads(across, along, tree.attribute(BASE) * harmonics.CONSTANT + 0.5, FAINTEST_IN_VIEWPORT)


def _facing(tree: Tree, count: int) -> Quads:
    camera, position = active_camera(tree), tree.node("GeometryNodeInputPosition")
    constant, *terms = harmonics.basis(*(position - camera["Location"]).math("NORMALIZE").xyz(), count)
    srgb = tree.attribute(BASE) * constant + 0.5
    for index, term in enumerate(terms, 1):
        srgb = tree.attribute(harmonic_name(index)).math("MULTIPLY_ADD", term, srgb)
    return Quads(*footprint(tree, camera), srgb, FAINTEST)


def _mesh(tree: Tree, splats: Socket, quads: Quads) -> Socket:
    count = tree.node("GeometryNodeAttributeDomainSize", splats)
    square = tree.node("GeometryNodeMeshGrid", 2.0, 2.0, 2, 2)
    mesh = tree.node("GeometryNodeDuplicateElements", square, Amount=count, domain="FACE")
    splat_index = mesh["Duplicate Index"]

    def of_splat(field: Socket, kind: str = "FLOAT_VECTOR") -> Socket:
        return tree.node("GeometryNodeSampleIndex", splats, field, splat_index, data_type=kind)

    opacity = tree.node("FunctionNodeSeparateColor", tree.attribute(BASE, "FLOAT_COLOR"))["Alpha"]
    reach = ((opacity / quads.faintest).math("LOGARITHM", 2.718281828) * 2).math("SQRT")
    position = tree.node("GeometryNodeInputPosition")
    colour = tree.node("FunctionNodeCombineColor", *map(_linear, quads.srgb.xyz()), opacity)
    mesh = tree.store(mesh, COLOUR, of_splat(colour, "FLOAT_COLOR"), "FLOAT_COLOR")
    mesh = tree.store(mesh, OFFSET, position * of_splat(reach, "FLOAT"), "FLOAT_VECTOR")
    mesh = tree.store(mesh, "UVMap", of_splat(palette_uv(quads.srgb)), "FLOAT2", "CORNER")
    u, v, _ = tree.attribute(OFFSET).xyz()
    corner = of_splat(position) + of_splat(quads.across) * u + of_splat(quads.along) * v
    return tree.node("GeometryNodeSetPosition", mesh, Position=corner)


def _linear(srgb: Socket) -> Socket:
    curve = ((srgb + 0.055) / 1.055).math("POWER", 2.4)
    return srgb.math("GREATER_THAN", 0.04045).choose(curve, (srgb / 12.92).math("MAXIMUM", 0), "FLOAT")
