"""The sidebar's panel for what has been imported."""

from typing import Any

import bpy

from ..scene import viewport
from ..scene.imports import crops, current_root, parts, roots
from .widgets import UNCHECKED, Sidebar, paragraph

NAMED = 4  # of the unchecked cameras
TOGGLES: Any = (
    ("MESH", "show_mesh", "OUTLINER_DATA_MESH"),
    ("POINTS", "show_points", "STICKY_UVS_DISABLE"),
    ("SPLATS", "show_splats", "OUTLINER_DATA_POINTCLOUD"),
    ("SHELL", "show_shell", "WORLD"),
)


class SETPIECE_MT_imports(bpy.types.Menu):
    bl_label = "Imports"
    bl_description = "The import that this panel works on"

    def draw(self, context: Any) -> None:
        for root in roots(context.scene):
            self.layout.operator("setpiece.choose_import", text=root.name, translate=False).root = root.name


class SETPIECE_PT_result(Sidebar):
    bl_label = "Result"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(current_root(context.scene))

    def draw(self, context: Any) -> None:
        layout, scene, root = self.layout, context.scene, current_root(context.scene)
        row = layout.row(align=True)
        row.menu("SETPIECE_MT_imports", text=root.name, icon="OUTLINER_COLLECTION", translate=False)
        row.operator("setpiece.open_report", text="", icon="TEXT")
        toggles = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for role, name, icon in TOGGLES:
            if parts(root, role):
                toggles.prop(root.setpiece, name, icon=icon)

        if cameras := parts(root, "CAMERA"):
            looking = scene.camera in cameras and context.space_data.region_3d.view_perspective == "CAMERA"
            column = layout.column(align=True)
            row = column.row(align=True)
            row.operator("setpiece.look_through", text="", icon="TRIA_LEFT").step = -1
            label = scene.camera.name if looking else "Look Through Camera"
            row.operator("setpiece.look_through", text=label, icon="VIEW_CAMERA", depress=looking, translate=False)
            row.operator("setpiece.look_through", text="", icon="TRIA_RIGHT").step = 1
            row = column.row(align=True)
            row.active = looking
            row.prop(root.setpiece, "plate_opacity")
            if unchecked := [camera.name for camera in cameras if not camera.setpiece.checked]:
                names = ", ".join(unchecked[:NAMED]) + ", …" * (len(unchecked) > NAMED)
                paragraph(layout, f"Unchecked cameras ({len(unchecked)}): {names}. {UNCHECKED}", "QUESTION")
        if root.setpiece.show_mesh:
            layout.prop(root.setpiece, "lit")
        if not viewport.has_photo_colours(scene, context.space_data):
            layout.operator("setpiece.use_photo_colors", icon="COLOR")
        _draw_others(layout, scene, root)
        for note in root.setpiece.notes.splitlines():
            paragraph(layout, note, "INFO")


def _draw_others(layout: Any, scene: Any, root: Any) -> None:
    """An earlier import often stands in the same place as this one, so it is one click to hide."""
    for other in roots(scene):
        if other != root:
            collection = other.users_collection[0]
            row = layout.row(align=True)
            row.label(text=other.name, icon="OUTLINER_COLLECTION", translate=False)
            if collection != scene.collection:
                row.prop(collection, "hide_viewport", text="", emboss=False)
                row.prop(collection, "hide_render", text="", emboss=False)


class SETPIECE_PT_box(Sidebar):
    bl_label = "Box"
    bl_parent_id = "SETPIECE_PT_result"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, root = self.layout, current_root(context.scene)
        if not (parts(root, "BOX") or crops(root)):
            layout.operator("setpiece.add_box", icon="CUBE")
            return
        row = layout.row()
        row.prop(root.setpiece, "crop")
        row.operator("setpiece.remove_box", text="", icon="X")
        layout.operator("setpiece.mesh_box", icon="MOD_REMESH")


CLASSES = (SETPIECE_MT_imports, SETPIECE_PT_result, SETPIECE_PT_box)
