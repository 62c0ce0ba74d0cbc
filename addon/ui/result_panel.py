"""The sidebar's panel for what has been imported."""

from typing import TYPE_CHECKING, cast

import bpy
from bpy.types import Context, Object, Scene, SpaceView3D, UILayout

from ..scene import viewport
from ..scene.imports import crops, current_root, parts, roots
from ..scene.settings import settings_of
from .widgets import UNCHECKED, Sidebar, paragraph

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

NAMED = 4  # of the unchecked cameras
TOGGLES: tuple[tuple[str, str, "IconItems"], ...] = (
    ("MESH", "show_mesh", "OUTLINER_DATA_MESH"),
    ("POINTS", "show_points", "STICKY_UVS_DISABLE"),
    ("SPLATS", "show_splats", "OUTLINER_DATA_POINTCLOUD"),
    ("SHELL", "show_shell", "WORLD"),
)


class SETPIECE_MT_imports(bpy.types.Menu):
    bl_label = "Imports"
    bl_description = "The import that this panel works on"

    def draw(self, context: Context) -> None:
        for root in roots(context.scene):
            self.layout.operator("setpiece.choose_import", text=root.name, translate=False).root = root.name


class SETPIECE_PT_result(Sidebar):
    bl_label = "Result"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(current_root(context.scene))

    def draw(self, context: Context) -> None:
        layout, scene, root = self.layout, context.scene, current_root(context.scene)
        view = cast(SpaceView3D, context.space_data)
        row = layout.row(align=True)
        row.menu("SETPIECE_MT_imports", text=root.name, icon="OUTLINER_COLLECTION", translate=False)
        row.operator("setpiece.open_report", text="", icon="TEXT")
        toggles = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for role, name, icon in TOGGLES:
            if parts(root, role):
                toggles.prop(settings_of(root), name, icon=icon)

        if cameras := parts(root, "CAMERA"):
            looking = scene.camera in cameras and view.region_3d.view_perspective == "CAMERA"
            column = layout.column(align=True)
            row = column.row(align=True)
            row.operator("setpiece.look_through", text="", icon="TRIA_LEFT").step = -1
            label = scene.camera.name if looking else "Look Through Camera"
            row.operator("setpiece.look_through", text=label, icon="VIEW_CAMERA", depress=looking, translate=False)
            row.operator("setpiece.look_through", text="", icon="TRIA_RIGHT").step = 1
            row = column.row(align=True)
            row.active = looking
            row.prop(settings_of(root), "plate_opacity")
            if unchecked := [camera.name for camera in cameras if not settings_of(camera).checked]:
                names = ", ".join(unchecked[:NAMED]) + ", …" * (len(unchecked) > NAMED)
                paragraph(layout, f"Unchecked cameras ({len(unchecked)}): {names}. {UNCHECKED}", "QUESTION")
        if settings_of(root).show_mesh:
            layout.prop(settings_of(root), "lit")
        if not viewport.has_photo_colours(scene, view):
            layout.operator("setpiece.use_photo_colors", icon="COLOR")
        _draw_others(layout, scene, root)
        for note in settings_of(root).notes.splitlines():
            paragraph(layout, note, "INFO")


def _draw_others(layout: UILayout, scene: Scene, root: Object) -> None:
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

    def draw(self, context: Context) -> None:
        layout, root = self.layout, current_root(context.scene)
        if not (parts(root, "BOX") or crops(root)):
            layout.operator("setpiece.add_box", icon="CUBE")
            return
        row = layout.row()
        row.prop(settings_of(root), "crop")
        row.operator("setpiece.remove_box", text="", icon="X")
        layout.operator("setpiece.mesh_box", icon="MOD_REMESH")


CLASSES = (SETPIECE_MT_imports, SETPIECE_PT_result, SETPIECE_PT_box)
