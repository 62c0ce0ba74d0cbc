"""Fields that give each splat its footprint in the active camera, as 3DGS draws it."""

from __future__ import annotations

from .nodes import Socket, Tree

SCALE, ROTATION, BASE = "scale", "rotation", "radiance:base"  # Blender 5.3's names for a splat's attributes
DILATION = 0.3  # square pixels that 3DGS adds to every footprint
STEEPEST = 1.3  # the tangent from the camera's axis beyond which footprints stretch no further


def has_no_footprints(tree: Tree) -> Socket:
    """True in the viewport, which cannot tell nodes where it looks from, and for cameras without perspective."""
    unusual_camera = tree.driven("Not Perspective", "kind != 0", kind="camera.data.type")
    return tree.node("GeometryNodeIsViewport").math("MAXIMUM", unusual_camera)


def active_camera(tree: Tree) -> Socket:
    return tree.node("GeometryNodeObjectInfo", tree.node("GeometryNodeInputActiveCamera"), transform_space="RELATIVE")


def footprint(tree: Tree, camera: Socket) -> tuple[Socket, Socket]:
    """Two vectors of one standard deviation that span it, on a plane parallel to the picture, in the object's space."""
    to_object, position = camera["Transform"], tree.node("GeometryNodeInputPosition")
    to_camera = tree.node("FunctionNodeInvertMatrix", to_object)
    x, y, z = tree.node("FunctionNodeTransformPoint", position, to_camera).xyz()
    rows = tree.node("FunctionNodeTransposeMatrix", to_camera)
    unturn = tree.node("FunctionNodeInvertRotation", tree.attribute(ROTATION, "QUATERNION"))

    def spread(*axis: Socket | float) -> Socket:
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
    return across, along


def _pixel_angle(tree: Tree) -> Socket:
    return tree.driven(
        "Pixel Angle",
        "(tall / height if fit == 2 else sensor / (width if fit else max(width, height))) / lens * 100 / percent",
        tall="camera.data.sensor_height",
        sensor="camera.data.sensor_width",
        fit="camera.data.sensor_fit",
        lens="camera.data.lens",
        width="render.resolution_x",
        height="render.resolution_y",
        percent="render.resolution_percentage",
    )
