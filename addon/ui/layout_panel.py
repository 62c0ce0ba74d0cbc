"""The sidebar's panel for laying a shot out, in the order of the work."""

from typing import Any

from ..scene.imports import camera_in_use, current_root, has_real_scale
from .widgets import Sidebar


class SETPIECE_PT_layout(Sidebar):
    bl_label = "Layout"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(current_root(context.scene))

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        scene, root = context.scene, current_root(context.scene)
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("setpiece.level", icon="ORIENTATION_GLOBAL")
        row.operator("setpiece.find_planes", icon="MESH_PLANE")
        row = column.row(align=True)
        for tool in ("floor", "origin", "axis"):
            row.operator(f"setpiece.set_{tool}", text=tool.title(), icon="EYEDROPPER")

        column, real = layout.column(align=True), has_real_scale(scene, root)
        column.label(text="Scale is real" if real else "Scale is arbitrary", icon="CHECKMARK" if real else "QUESTION")
        for tool, length, icon in (("scale", "distance", "EYEDROPPER"), ("camera_height", "height", "VIEW_CAMERA")):
            split = column.split(factor=0.68, align=True)
            split.prop(scene.setpiece, length)
            button = split.operator(f"setpiece.set_{tool}", text="Pick" if tool == "scale" else "Set", icon=icon)
            setattr(button, length, getattr(scene.setpiece, length))

        layout.separator(factor=0.5)
        row = layout.row()
        row.scale_y = 1.3
        row.operator("setpiece.set_up_shot", icon="RENDER_ANIMATION")
        camera = camera_in_use(scene, root)
        if camera and any(camera.setpiece.margin):
            layout.prop(camera.setpiece, "overscan")
        row = layout.row(align=True)
        row.operator("setpiece.project", icon="MOD_UVPROJECT")
        row.operator("setpiece.remove_projection", text="", icon="X")
        layout.operator("setpiece.export", text="Export…", icon="EXPORT")


CLASSES = (SETPIECE_PT_layout,)
