"""Working with an import: choosing it, looking through its cameras, and its box."""

from typing import Any

from bpy.props import IntProperty, StringProperty

from ...backend.setpiece.errors import InputError
from ..scene import viewport
from ..scene.imports import current_root, parts, role_of
from .operator import Operator

NO_IMPORT = "Reconstruct or import something first"


def _needs(context: Any, otherwise: str, *roles: str) -> str:
    root = current_root(context.scene)
    return NO_IMPORT if not root else "" if parts(root, *roles) else otherwise


def _view(context: Any) -> Any:
    return context.space_data if context.space_data and context.space_data.type == "VIEW_3D" else None


class SETPIECE_OT_choose_import(Operator):
    """Show this import in the panel"""

    bl_idname = "setpiece.choose_import"
    bl_label = "Choose Import"

    root: StringProperty(description="The name of its root empty")

    def run(self, context: Any) -> None:
        root = context.scene.objects.get(self.root)
        if not root or role_of(root) != "ROOT":
            raise InputError(f"{self.root} is not the root of an import in this scene.")
        context.scene.setpiece.root = root


class SETPIECE_OT_look_through(Operator):
    """Look through a photo's camera, and set the render resolution to the photo's"""

    bl_idname = "setpiece.look_through"
    bl_label = "Look Through Photo"

    step: IntProperty(description="How many cameras on from the present one", options={"SKIP_SAVE"})
    camera: StringProperty(description="The photo's name, in place of the present camera", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return {-1: "Look through the previous photo's camera", 1: "Look through the next photo's camera"}.get(
            properties.step, ""
        )

    @classmethod
    def objection(cls, context: Any) -> str:
        return _needs(context, "This import has no cameras", "CAMERA")

    def run(self, context: Any) -> None:
        from ..scene import cameras

        scene, view = context.scene, _view(context)
        choices = parts(current_root(scene), "CAMERA")
        named = (camera for camera in choices if camera.setpiece.photo == self.camera)
        present = next(named, None) if self.camera else scene.camera
        if self.camera and not present:
            raise InputError(f"The import in the Result panel has no camera for {self.camera}.")
        camera = choices[(choices.index(present) + self.step) % len(choices) if present in choices else 0]
        cameras.activate(scene, camera)
        if view:
            viewport.look_through(view, context.area, camera)


class SETPIECE_OT_use_photo_colors(Operator):
    """Set the scene's view transform to Standard, and Solid mode to flat textures, so that colors match the photos"""

    bl_idname = "setpiece.use_photo_colors"
    bl_label = "Match Photo Colors"

    def run(self, context: Any) -> None:
        viewport.use_photo_colours(context.scene, _view(context))


class SETPIECE_OT_add_box(Operator):
    """Add a box that crops the mesh and the splats without deleting anything. Move, turn and scale it as you like"""

    bl_idname = "setpiece.add_box"
    bl_label = "Add Box"

    @classmethod
    def objection(cls, context: Any) -> str:
        if context.mode != "OBJECT":
            return "Switch to Object Mode first"
        return _needs(context, "This import has no mesh and no splats", "MESH", "SPLATS")

    def run(self, context: Any) -> None:
        from ..scene import box

        added = box.add_box(current_root(context.scene))
        for obj in context.selected_objects:
            obj.select_set(False)
        if added.name in context.view_layer.objects:
            added.select_set(True)
            context.view_layer.objects.active = added


class SETPIECE_OT_remove_box(Operator):
    """Remove the box, and show everything again"""

    bl_idname = "setpiece.remove_box"
    bl_label = "Remove Box"

    @classmethod
    def objection(cls, context: Any) -> str:
        return "" if current_root(context.scene) else NO_IMPORT

    def run(self, context: Any) -> None:
        from ..scene import box

        box.remove_box(current_root(context.scene))


CLASSES = (
    SETPIECE_OT_choose_import,
    SETPIECE_OT_look_through,
    SETPIECE_OT_use_photo_colors,
    SETPIECE_OT_add_box,
    SETPIECE_OT_remove_box,
)
