"""The sidebar's first panel: photos in, and the button."""

import bpy
from bpy.types import Context, Scene, UILayout

from ..engine import jobs
from ..engine.environment import current_engine
from ..scene.imports import current_root, parts, photos_of
from ..scene.settings import settings_of
from . import photo_list
from .engine_panel import awaits_set_up, draw_set_up
from .job_operators import why_not_reconstruct
from .properties import SetpiecePhoto, SetpieceScene
from .widgets import UNCHECKED, Sidebar, job_status, paragraph

PREVIEW_ROWS = 3
LIST_ROWS = 5
PLACED = ("PLACED", "UNCHECKED")


class SETPIECE_UL_photos(bpy.types.UIList):
    def draw_item(  # type: ignore[override]
        self,
        context: Context,
        layout: UILayout,
        data: object,
        photo: SetpiecePhoto,
        icon: int,
        owner: object,
        name: str,
    ) -> None:
        row = layout.row(align=True)
        row.label(text=photo.name, icon_value=photo_list.thumbnail(photo), translate=False)
        state = row.row()
        state.alignment = "RIGHT"
        if photo.state in PLACED:
            error = f"{photo.error:.2f} px" if photo.error >= 0 else "Placed"
            state.label(text=error if photo.state == "PLACED" else "Unchecked")
            state.operator("setpiece.look_through", text="", icon="VIEW_CAMERA", emboss=False).camera = photo.camera
        elif photo.state == "LEFT_OUT":
            state.alert = True
            state.label(text="Left out", icon="ERROR")


class SETPIECE_PT_main(Sidebar):
    bl_label = "Setpiece"

    def draw(self, context: Context) -> None:
        layout, settings, engine = self.layout, settings_of(context.scene), current_engine()
        if awaits_set_up(engine):
            draw_set_up(layout.box(), engine)
        _draw_photos(layout, settings)

        column = layout.column()
        column.row().prop(settings, "quality", expand=True)
        outputs = column.row()
        outputs.label(text="Outputs")
        outputs.prop(settings, "make_mesh")
        outputs.prop(settings, "make_splats")
        if settings.results or not bpy.data.is_saved:
            column.prop(settings, "results", text="", placeholder="Results folder")

        job = jobs.latest if jobs.latest and jobs.latest.kind == "RECONSTRUCT" else None
        if not (job and job.running):
            why_not = why_not_reconstruct(context, len(settings.photos))
            row = layout.row()
            row.scale_y, row.enabled = 1.5, not why_not
            row.operator("setpiece.reconstruct", icon="PLAY")
            if _has_new_photos(context.scene):
                row = layout.row()
                row.enabled = not why_not
                row.operator("setpiece.reconstruct", text="Add to Current Import", icon="ADD").add = True
            if why_not:
                paragraph(layout, why_not, "INFO")
        if job:
            job_status(layout, job)


def _has_new_photos(scene: Scene) -> bool:
    """Beside those of the current import."""
    root = current_root(scene)
    return bool(root and parts(root, "CAMERA") and set(photos_of(root)) < set(photo_list.paths_of(scene)))


def _draw_photos(layout: UILayout, settings: SetpieceScene) -> None:
    row = layout.row(align=True)
    row.operator("setpiece.add_photos", text="Add Photos", icon="FILE_IMAGE")
    row.operator("setpiece.add_shot", icon="FILE_MOVIE")
    row.menu("SETPIECE_MT_photos", text="", icon="DOWNARROW_HLT")
    if not settings.photos:
        paragraph(
            layout.box(), "Add photos of one place, a shot of it, or both. You can drop them on the viewport."
        ).active = False
        return
    rows = min(LIST_ROWS, max(2, len(settings.photos)))
    layout.template_list("SETPIECE_UL_photos", "", settings, "photos", settings, "active_photo", rows=rows)
    photo = settings.photos[min(settings.active_photo, len(settings.photos) - 1)]
    placed = sum(photo.state in PLACED for photo in settings.photos)
    split = layout.split(factor=0.38)
    split.template_icon(photo_list.thumbnail(photo), scale=PREVIEW_ROWS)
    column = split.column(align=True)
    column.separator(factor=0.5)
    column.label(text=f"{placed} of {len(settings.photos)} placed" if placed else f"Inputs: {len(settings.photos)}")
    column.separator()
    column.operator("setpiece.remove_photo", text="Remove", icon="REMOVE")
    if photo.state == "LEFT_OUT":
        paragraph(layout.box(), f"{photo.name}: {photo.reason}", "ERROR")
    elif photo.state == "UNCHECKED":
        paragraph(layout.box(), f"{photo.name}: {UNCHECKED}", "QUESTION")


class SETPIECE_MT_photos(bpy.types.Menu):
    bl_label = "Photos"
    bl_description = "More ways to fill or empty the list"

    def draw(self, context: Context) -> None:
        self.layout.operator("setpiece.add_folder", icon="FILE_FOLDER")
        self.layout.operator("setpiece.add_references", icon="IMAGE_REFERENCE")
        self.layout.separator()
        self.layout.operator("setpiece.clear_photos", icon="X")


class SETPIECE_PT_options(Sidebar):
    bl_label = "Options"
    bl_parent_id = "SETPIECE_PT_main"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, settings_of(context.scene)
        layout.use_property_split, layout.use_property_decorate = True, False
        column = layout.column(align=True)
        for name in ("focal", "sensor", "fps"):
            column.prop(settings, name)
        row = layout.row(align=True)
        row.prop(settings, "marker_size", text="Marker Size (m)")
        row.operator("setpiece.save_markers", text="", icon="TEXTURE")
        layout.prop(settings, "masks", placeholder="None")
        layout.prop(settings, "model")
        for budget, output in (("triangles", "mesh"), ("splats", "splats")):
            row = layout.row()
            row.active = output in settings.only
            row.prop(settings, budget)
        layout.prop(settings, "device")
        layout.prop(settings, "results", placeholder="Beside the .blend")


CLASSES = (SETPIECE_UL_photos, SETPIECE_MT_photos, SETPIECE_PT_main, SETPIECE_PT_options)
