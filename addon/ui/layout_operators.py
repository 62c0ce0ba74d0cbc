"""Laying a shot out. Each is one undo step."""

from collections.abc import Callable

from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty, StringProperty
from bpy.types import Context, Object

from ...backend.setpiece.errors import InputError
from ..scene import viewport
from ..scene.imports import SOLID, SURFACES, current_root, parts, world_matrix
from .operator import HIDDEN, REDO, Operator, api, needs, view_of
from .picking import PickingOperator

POINT = FloatVectorProperty(description="In the world", size=3, subtype="TRANSLATION", options=HIDDEN)


def _length(name: str, tip: str) -> object:
    return FloatProperty(name=name, description=tip, subtype="DISTANCE", min=0, default=1, options={"SKIP_SAVE"})


def _moving(operator: Operator, context: Context, move: Callable[..., None], *arguments: object) -> None:
    """Call a function of the API on the panel's import. The view moves along, so that the user keeps sight of it."""
    root = current_root(context.scene)
    context.view_layer.update()
    before = world_matrix(root).copy()
    move(root, *arguments)
    if (view := view_of(context)) and not operator.options.is_repeat:  # adjusting undoes the move, but not the view's
        viewport.move_along(view, world_matrix(root) @ before.inverted_safe())


def _has_cameras(context: Context) -> str:
    return needs(context, "This import has no cameras", "CAMERA")


def _has_depth(context: Context) -> str:
    return needs(context, "This import has no mesh and no tie points", *SOLID)


class SETPIECE_OT_set_scale(PickingOperator):
    """Click two points whose real distance you know, and scale the import to match"""

    bl_idname = "setpiece.set_scale"
    bl_label = "Scale from Two Points"
    prompts = ("one end of the known distance", "its other end")

    first: POINT
    second: POINT
    distance: _length("Distance", "Between the two points, in the real place")

    def run(self, context: Context) -> None:
        _moving(self, context, api().set_scale, self.first, self.second, self.distance)


class SETPIECE_OT_set_camera_height(Operator):
    """Scale the import until its camera is this high above the floor in the current frame. Set the floor first"""

    bl_idname = "setpiece.set_camera_height"
    bl_label = "Scale from Camera Height"
    bl_options = REDO
    objection = staticmethod(_has_cameras)

    height: _length("Height", "Of the lens above the floor, in the real place")

    def run(self, context: Context) -> None:
        _moving(self, context, api().set_camera_height, self.height)


class SETPIECE_OT_set_floor(PickingOperator):
    """Click three points of the floor, far apart, and stand the import on it"""

    bl_idname = "setpiece.set_floor"
    bl_label = "Set Floor"
    prompts = ("a point on the floor", "a second point on the floor", "a third, away from the line of the first two")

    first: POINT
    second: POINT
    third: POINT

    def run(self, context: Context) -> None:
        _moving(self, context, api().set_floor, [self.first, self.second, self.third])


class SETPIECE_OT_set_origin(PickingOperator):
    """Click a point, and move the import until that point is the world's origin"""

    bl_idname = "setpiece.set_origin"
    bl_label = "Set Origin"
    prompts = ("the point that becomes the origin",)

    first: POINT

    def run(self, context: Context) -> None:
        _moving(self, context, api().set_origin, self.first)


class SETPIECE_OT_set_axis(PickingOperator):
    """Click two points, and turn the import about Z until the way from the first to the second runs along an axis"""

    bl_idname = "setpiece.set_axis"
    bl_label = "Set Axis"
    prompts = ("a point on the axis", "a point farther along it")

    first: POINT
    second: POINT
    axis: EnumProperty(name="Axis", items=[(axis, axis, "") for axis in ("X", "Y", "-X", "-Y")])

    def run(self, context: Context) -> None:
        _moving(self, context, api().set_axis, self.first, self.second, self.axis)


class SETPIECE_OT_level(Operator):
    """Find the floor and stand the import on it, with its largest wall along an axis"""

    bl_idname = "setpiece.level"
    bl_label = "Level"
    objection = staticmethod(_has_depth)

    def run(self, context: Context) -> None:
        _moving(self, context, api().level)


class SETPIECE_OT_find_planes(Operator):
    """Add the floor and the walls as clean rectangles, to snap to, project onto or model from"""

    bl_idname = "setpiece.find_planes"
    bl_label = "Find Planes"
    objection = staticmethod(_has_depth)

    def run(self, context: Context) -> str:
        return f"Found the floor. Walls: {len(api().find_planes(current_root(context.scene))) - 1}"


class SETPIECE_OT_set_up_shot(Operator):
    """Set the scene up to render objects into the plate: Cycles, the resolution, the frame rate and range, the mesh \
as a shadow catcher that hides what is behind it, and the plate in the compositor"""

    bl_idname = "setpiece.set_up_shot"
    bl_label = "Set Up Shot"
    objection = staticmethod(_has_cameras)

    def run(self, context: Context) -> str:
        root = current_root(context.scene)
        api().set_up_shot(root)
        if view := view_of(context):
            viewport.look_through(view, context.area, context.scene.camera)
        return "The shot is set up" + ("" if parts(root, "MESH", "PLANE") else ", with no mesh to catch shadows")


class SETPIECE_OT_project(Operator):
    """Project the plate of the camera in use onto the selected objects. Their meshes keep their own materials"""

    bl_idname = "setpiece.project"
    bl_label = "Project Plate"

    camera: StringProperty(description="An import's camera object, in place of the one in use", options=HIDDEN)

    @classmethod
    def objection(cls, context: Context) -> str:
        return _has_cameras(context) or ("" if _surfaces(context) else "Select the objects to project onto")

    def run(self, context: Context) -> str:
        scene = context.scene
        if not (camera := scene.objects.get(self.camera) if self.camera else api().camera_of(current_root(scene))):
            raise InputError(f"The scene has no camera named {self.camera}.")
        api().project(camera, _surfaces(context))
        return f"Projected {camera.name}. It shows in Material Preview and in renders"


class SETPIECE_OT_remove_projection(Operator):
    """Give the selected objects their own materials back"""

    bl_idname = "setpiece.remove_projection"
    bl_label = "Remove Projection"

    @classmethod
    def objection(cls, context: Context) -> str:
        return "" if _surfaces(context) else "Select the objects first"

    def run(self, context: Context) -> None:
        api().remove_projection(_surfaces(context))


def _surfaces(context: Context) -> list[Object]:
    return [obj for obj in context.selected_objects if obj.type in SURFACES]


CLASSES = (
    SETPIECE_OT_set_scale,
    SETPIECE_OT_set_camera_height,
    SETPIECE_OT_set_floor,
    SETPIECE_OT_set_origin,
    SETPIECE_OT_set_axis,
    SETPIECE_OT_level,
    SETPIECE_OT_find_planes,
    SETPIECE_OT_set_up_shot,
    SETPIECE_OT_project,
    SETPIECE_OT_remove_projection,
)
