"""The sidebar's panel for laying a shot out, in the order of the work."""

from typing import TYPE_CHECKING

from bpy.types import Context

from ..scene.imports import camera_in_use, current_root, has_real_scale, scale_in_words
from ..scene.settings import settings_of
from .widgets import Sidebar

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

SCALE_TOOLS: tuple[tuple[str, str, "IconItems"], ...] = (
    ("scale", "distance", "EYEDROPPER"),
    ("camera_height", "height", "VIEW_CAMERA"),
)


class SETPIECE_PT_layout(Sidebar):
    bl_label = "Layout"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(current_root(context.scene))

    def draw(self, context: Context) -> None:
        layout = self.layout
        scene, root = context.scene, current_root(context.scene)
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("setpiece.level", icon="ORIENTATION_GLOBAL")
        row.operator("setpiece.find_planes", icon="MESH_PLANE")
        row = column.row(align=True)
        for tool in ("floor", "origin", "axis"):
            row.operator(f"setpiece.set_{tool}", text=tool.title(), icon="EYEDROPPER")

        column, real = layout.column(align=True), has_real_scale(scene, root)
        column.label(text=scale_in_words(scene, root), icon="CHECKMARK" if real else "QUESTION")
        for tool, length, icon in SCALE_TOOLS:
            split = column.split(factor=0.68, align=True)
            split.prop(settings_of(scene), length)
            button = split.operator(f"setpiece.set_{tool}", text="Pick" if tool == "scale" else "Set", icon=icon)
            setattr(button, length, getattr(settings_of(scene), length))

        layout.separator(factor=0.5)
        row = layout.row()
        row.scale_y = 1.3
        row.operator("setpiece.set_up_shot", icon="RENDER_ANIMATION")
        camera = camera_in_use(scene, root)
        if camera and any(settings_of(camera).margin):
            layout.prop(settings_of(camera), "overscan")
        row = layout.row(align=True)
        row.operator("setpiece.project", icon="MOD_UVPROJECT")
        row.operator("setpiece.remove_projection", text="", icon="X")
        layout.operator("setpiece.export", text="Export…", icon="EXPORT")


CLASSES = (SETPIECE_PT_layout,)
