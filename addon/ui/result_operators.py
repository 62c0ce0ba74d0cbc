"""Working with an import: choosing it, looking through its cameras, and its box."""

import bpy
from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Object, OperatorProperties

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.schema import REPORT_FILE
from ..scene import viewport
from ..scene.imports import camera_in_use, current_root, parts, result_of, role_of
from ..scene.settings import settings_of
from .operator import NO_IMPORT, NO_UNDO, Operator, needs, view_of


class SETPIECE_OT_choose_import(Operator):
    """Show this import in the panel"""

    bl_idname = "setpiece.choose_import"
    bl_label = "Choose Import"

    root: StringProperty(description="The name of its root empty")

    def run(self, context: Context) -> None:
        root: Object | None = context.scene.objects.get(self.root)
        if not root or role_of(root) != "ROOT":
            raise InputError(f"{self.root} is not the root of an import in this scene.")
        settings_of(context.scene).root = root


class SETPIECE_OT_look_through(Operator):
    """Look through a photo's camera, and set the render resolution to the photo's"""

    bl_idname = "setpiece.look_through"
    bl_label = "Look Through Photo"

    step: IntProperty(description="How many cameras on from the present one", options={"SKIP_SAVE"})
    camera: StringProperty(description="The photo's name, in place of the present camera", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        return {-1: "Look through the previous photo's camera", 1: "Look through the next photo's camera"}.get(
            properties.step, ""
        )

    @classmethod
    def objection(cls, context: Context) -> str:
        root = current_root(context.scene)
        return NO_IMPORT if not root else "" if parts(root, "CAMERA") else "This import has no cameras"

    def run(self, context: Context) -> None:
        from ..scene import cameras, compositing

        scene, view = context.scene, view_of(context)
        choices = parts(current_root(scene), "CAMERA")
        named = (camera for camera in choices if settings_of(camera).photo == self.camera)
        present = next(named, None) if self.camera else scene.camera
        if self.camera and not present:
            raise InputError(f"The import in the Result panel has no camera for {self.camera}.")
        if present in choices:
            camera = choices[(choices.index(present) + self.step) % len(choices)]
        else:
            camera = camera_in_use(scene, current_root(scene))
        cameras.activate(scene, camera)
        compositing.follow(scene, camera)
        if view:
            viewport.look_through(view, context.area, camera)


class SETPIECE_OT_use_photo_colors(Operator):
    """Set the scene's view transform to Standard, and Solid mode to flat textures, so that colors match the photos"""

    bl_idname = "setpiece.use_photo_colors"
    bl_label = "Match Photo Colors"

    def run(self, context: Context) -> None:
        viewport.use_photo_colours(context.scene, view_of(context))


class SETPIECE_OT_open_report(Operator):
    """Open the result's report in a browser: the error of each frame and photo, and what was left out"""

    bl_idname = "setpiece.open_report"
    bl_label = "Open Report"
    bl_options = NO_UNDO

    @classmethod
    def objection(cls, context: Context) -> str:
        return "" if current_root(context.scene) else NO_IMPORT

    def run(self, context: Context) -> None:
        folder = result_of(current_root(context.scene))
        if not (folder and (folder / REPORT_FILE).is_file()):
            raise InputError(f"This import has no result folder with a {REPORT_FILE}. It may have been moved.")
        bpy.ops.wm.url_open(url=(folder / REPORT_FILE).as_uri())


class SETPIECE_OT_add_box(Operator):
    """Add a box that crops the mesh and the splats without deleting anything. Move, turn and scale it as you like"""

    bl_idname = "setpiece.add_box"
    bl_label = "Add Box"

    @classmethod
    def objection(cls, context: Context) -> str:
        return needs(context, "This import has no mesh and no splats", "MESH", "SPLATS")

    def run(self, context: Context) -> None:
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
    def objection(cls, context: Context) -> str:
        return "" if current_root(context.scene) else NO_IMPORT

    def run(self, context: Context) -> None:
        from ..scene import box

        box.remove_box(current_root(context.scene))


CLASSES = (
    SETPIECE_OT_choose_import,
    SETPIECE_OT_look_through,
    SETPIECE_OT_use_photo_colors,
    SETPIECE_OT_open_report,
    SETPIECE_OT_add_box,
    SETPIECE_OT_remove_box,
)
