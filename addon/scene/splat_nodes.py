"""Geometry nodes that draw splats before Blender 5.3, one quad each.

A render through a perspective camera gets what 3DGS draws: each Gaussian's footprint, on a plane parallel to the
picture. The viewport cannot tell the nodes where it looks from, so there each quad lies along its Gaussian's two
longest axes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import bpy

from ..formats import harmonics
from .nodes import Socket, Tree, modifier_tree
from .splat_material import COLOUR, OFFSET, palette_uv, splat_material

SCALE, ROTATION, BASE = "scale", "rotation", "radiance:base"  # Blender 5.3's names
FAINTEST = 1 / 128  # a rendered quad reaches as far as its splat is this opaque
FAINTEST_IN_VIEWPORT = 0.25  # Solid mode draws quads opaque, so they keep to the splat's core
DILATION = 0.3  # square pixels that 3DGS adds to every footprint
STEEPEST = 1.3  # the tangent from the camera's axis beyond which footprints stretch no further


class Quads(NamedTuple):
    """Fields on the splats."""

    across: Socket  # one standard deviation along each side
    along: Socket
    srgb: Socket
    faintest: float


def harmonic_name(index: int) -> str:
    return f"radiance:sh_{index - 1}"


def quad_group(degree: int) -> Any:
    name = f"Setpiece Splats, Degree {degree}"
    if name in bpy.data.node_groups:
        return bpy.data.node_groups[name]
    tree, splats = modifier_tree(name)
    unusual_camera = tree.driven("Not Perspective", "kind != 0", kind="camera.data.type")
    from_anywhere = tree.node("GeometryNodeIsViewport").math("MAXIMUM", unusual_camera)
    lying, facing = (_mesh(tree, splats, quads) for quads in (_lying(tree), _facing(tree, harmonics.COUNTS[degree])))
    mesh = from_anywhere.choose(lying, facing, "GEOMETRY")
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
    camera = tree.node("GeometryNodeObjectInfo", tree.node("GeometryNodeInputActiveCamera"), transform_space="RELATIVE")
    to_object, position = camera["Transform"], tree.node("GeometryNodeInputPosition")
    to_camera = tree.node("FunctionNodeInvertMatrix", to_object)
    x, y, z = tree.node("FunctionNodeTransformPoint", position, to_camera).xyz()
    rows = tree.node("FunctionNodeTransposeMatrix", to_camera)
    unturn = tree.node("FunctionNodeInvertRotation", tree.attribute(ROTATION, "QUATERNION"))

    def spread(*axis: Any) -> Socket:
        """How far each of the Gaussian's axes reaches along an axis of the picture."""
        row = tree.node("FunctionNodeTransformDirection", tree.vector(*axis), rows)
        return tree.node("FunctionNodeRotateVector", row, unturn) * tree.attribute(SCALE)

    slope_x, slope_y = (tree.node("ShaderNodeClamp", side / z * -1, -STEEPEST, STEEPEST) for side in (x, y))
    right, up = spread(1, 0, slope_x), spread(0, 1, slope_y)
    pixel = z * _pixel_angle(tree)
    dilation = pixel * pixel * DILATION
    width = (right.dot(right) + dilation).math("SQRT")  # these three are the footprint's Cholesky factor
    shear = right.dot(up) / width
    height = (up.dot(up) + dilation - shear * shear).math("SQRT")
    across = tree.node("FunctionNodeTransformDirection", tree.vector(width, shear, 0), to_object)
    along = tree.node("FunctionNodeTransformDirection", tree.vector(0, height, 0), to_object)

    constant, *terms = harmonics.basis(*(position - camera["Location"]).math("NORMALIZE").xyz(), count)
    srgb = tree.attribute(BASE) * constant + 0.5
    for index, term in enumerate(terms, 1):
        srgb = tree.attribute(harmonic_name(index)).math("MULTIPLY_ADD", term, srgb)
    return Quads(across, along, srgb, FAINTEST)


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


def _pixel_angle(tree: Tree) -> Socket:
    return tree.driven(
        "Pixel Angle",
        "sensor / lens / (width if fit else max(width, height)) * 100 / percent",
        sensor="camera.data.sensor_width",
        fit="camera.data.sensor_fit",
        lens="camera.data.lens",
        width="render.resolution_x",
        height="render.resolution_y",
        percent="render.resolution_percentage",
    )
