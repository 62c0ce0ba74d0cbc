"""File > Import and File > Export."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Menu, Object
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ...backend.setpiece.export import marker_sheet
from ..handover import FORMATS, available_formats
from ..scene import viewport
from ..scene.imports import current_root, parts, role_of
from ..scene.paths import given
from ..scene.settings import settings_of
from .operator import HIDDEN, HIDDEN_PATH, NO_UNDO, FileOperator, Operator, Status, api, needs

if TYPE_CHECKING:
    from ..formats.splats import Splats

FILE = StringProperty(name="File", subtype="FILE_PATH", options=HIDDEN_PATH - {"SKIP_SAVE"})
SPLAT_SUFFIXES = (".ply", ".spz", ".splat", ".sog", ".json")
UP_AXES = [
    ("Z", "Z", "As in Blender, and in Setpiece's own results"),
    ("-Y", "-Y", "As in most files trained from COLMAP's cameras, and as web viewers expect"),
    ("Y", "Y", "As in glTF and SPZ"),
]
USUAL_UP = ("AUTO", "Usual for the Format", "Z for plain PLY, Y for SPZ, and -Y for compressed PLY, .splat and SOG")
UP_TIP = "The axis that points up in the file"


def _needs_object_mode(context: Context) -> str:
    return "" if context.mode == "OBJECT" else "Switch to Object Mode first"


def _welcome(context: Context, root: Object) -> str:
    viewport.welcome(root, [context.screen] if context.screen else [])
    return settings_of(root).notes


class SETPIECE_OT_import_result(FileOperator):
    """Add the cameras, the mesh and the splats of a Setpiece result folder to the scene"""

    bl_idname = "setpiece.import_result"
    bl_label = "Import Result"
    objection = staticmethod(_needs_object_mode)

    directory: StringProperty(subtype="DIR_PATH", options=HIDDEN_PATH)

    def run(self, context: Context) -> str:
        return _welcome(context, api().import_result(self.directory))


class SETPIECE_OT_import_splats(Operator, ImportHelper):  # type: ignore[misc]
    """Add the Gaussian splats of PLY, SPZ, .splat or SOG files to the scene. For a loose SOG, choose its meta.json"""

    bl_idname = "setpiece.import_splats"
    bl_label = "Import Splats"
    objection = staticmethod(_needs_object_mode)

    filepath: StringProperty(name="File", subtype="FILE_PATH", options=HIDDEN_PATH)
    directory: StringProperty(subtype="DIR_PATH", options=HIDDEN_PATH)
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options=HIDDEN)
    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in SPLAT_SUFFIXES), options=HIDDEN)
    up: EnumProperty(name="Up", description=UP_TIP, items=[USUAL_UP, *UP_AXES])

    def invoke(self, context: Context, event: Event) -> Status:  # type: ignore[override]
        """Dropped files get a dialog that asks only which way is up."""
        return cast(Status, self.invoke_popup(context))

    def run(self, context: Context) -> str:
        from ..scene.splat_import import import_splats

        chosen = [given(self.directory) / file.name for file in self.files if file.name]
        return _welcome(context, import_splats(context.scene, chosen or [given(self.filepath)], self.up)[-1])


class SETPIECE_FH_splats(bpy.types.FileHandler):
    bl_label = "Gaussian Splats"
    bl_import_operator = SETPIECE_OT_import_splats.bl_idname
    bl_file_extensions = ";".join(SPLAT_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return bool(context.area and context.area.type == "VIEW_3D")


class SETPIECE_OT_export(FileOperator):
    """Write the cameras, the mesh and the plates for other programs, with your scale and floor, to a new folder"""

    bl_idname = "setpiece.export"
    bl_label = "Export Layout"
    bl_options = NO_UNDO

    directory: StringProperty(subtype="DIR_PATH", description="The folder that gets the new one", options=HIDDEN_PATH)
    formats: EnumProperty(
        name="Formats",
        items=[(name, *FORMATS[name]) for name in available_formats()],
        default=set(available_formats()),
        options={"ENUM_FLAG"},
    )

    @classmethod
    def objection(cls, context: Context) -> str:
        return needs(context, "This import has no cameras", "CAMERA")

    def draw(self, context: Context) -> None:
        self.layout.column().prop(self, "formats")

    def run(self, context: Context) -> str:
        return f"Exported to {api().export(current_root(context.scene), self.directory, self.formats)}"


class SETPIECE_OT_save_markers(Operator, ExportHelper):  # type: ignore[misc]
    """Save a PDF of markers. Print it and lay it in the scene before you shoot, and the result comes in metres"""

    bl_idname = "setpiece.save_markers"
    bl_label = "Save Marker Sheet"
    bl_options = NO_UNDO
    filename_ext = ".pdf"

    filepath: FILE
    filter_glob: StringProperty(default="*.pdf", options=HIDDEN)

    def run(self, context: Context) -> str:
        marker_sheet.write_sheet(given(self.filepath))
        return f"Print it at actual size. For photos that show it, set Marker Size to {marker_sheet.SIZE:g}"


class Export(Operator, ExportHelper):  # type: ignore[misc]
    bl_options = NO_UNDO

    filepath: FILE
    shell: BoolProperty(name="Distant Shell", description="Include the sky and the far background", default=True)

    @classmethod
    def objection(cls, context: Context) -> str:
        return _needs_object_mode(context) or ("" if _to_export(context) else "Select some splats first")

    def write(self, context: Context, encode: Callable[["Splats"], bytes], up: str) -> str:
        from ..scene.exporting import export_splats

        context.view_layer.update()
        objects = [obj for obj in _to_export(context) if self.shell or role_of(obj) != "SHELL"]
        return f"Exported {export_splats(objects, given(self.filepath), encode, up):,} splats"


class SETPIECE_OT_export_ply(Export):
    """Save the selected splats, or else the panel's import's, as a 3DGS PLY: moved, edited and cropped as they are"""

    bl_idname = "setpiece.export_ply"
    bl_label = "Export Splats"
    filename_ext = ".ply"

    filter_glob: StringProperty(default="*.ply", options=HIDDEN)
    up: EnumProperty(name="Up", description=UP_TIP, items=UP_AXES)

    def run(self, context: Context) -> str:
        from ..formats.ply import ply_bytes

        return self.write(context, ply_bytes, self.up)


class SETPIECE_OT_export_spz(Export):
    """Save the selected splats, or else the panel's import's, as a small SPZ: moved, edited and cropped as they are"""

    bl_idname = "setpiece.export_spz"
    bl_label = "Export Splats"
    filename_ext = ".spz"

    filter_glob: StringProperty(default="*.spz", options=HIDDEN)

    def run(self, context: Context) -> str:
        from ..formats.spz import spz_bytes

        return self.write(context, spz_bytes, "Y")


def _to_export(context: Context) -> list[Object]:
    from ..scene.splats import holds_splats

    selected = [part for obj in context.selected_objects for part in (obj, *obj.children) if holds_splats(part)]
    root = current_root(context.scene)
    return list(dict.fromkeys(selected)) or (parts(root, "SPLATS", "SHELL") if root else [])


def import_menu(self: Menu, context: Context) -> None:
    self.layout.operator(SETPIECE_OT_import_result.bl_idname, text="Setpiece Result (folder)")
    self.layout.operator(SETPIECE_OT_import_splats.bl_idname, text="Gaussian Splats (.ply, .spz, .splat, .sog)")


def export_menu(self: Menu, context: Context) -> None:
    self.layout.operator(SETPIECE_OT_export.bl_idname, text="Setpiece Layout (folder)")
    self.layout.operator(SETPIECE_OT_export_ply.bl_idname, text="Gaussian Splats (.ply)")
    self.layout.operator(SETPIECE_OT_export_spz.bl_idname, text="Gaussian Splats (.spz)")


MENUS: Any = ((bpy.types.TOPBAR_MT_file_import, import_menu), (bpy.types.TOPBAR_MT_file_export, export_menu))
CLASSES = (
    SETPIECE_OT_import_result,
    SETPIECE_OT_import_splats,
    SETPIECE_FH_splats,
    SETPIECE_OT_export,
    SETPIECE_OT_export_ply,
    SETPIECE_OT_export_spz,
    SETPIECE_OT_save_markers,
)
