"""The sidebar's first panel: photos in, and the button."""

from typing import Any

import bpy

from ..engine import jobs
from ..engine.environment import current_engine
from . import photo_list
from .engine_panel import awaits_set_up, draw_set_up
from .job_operators import why_not_reconstruct
from .widgets import Sidebar, job_status, paragraph

PREVIEW_ROWS = 4


class SETPIECE_UL_photos(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, photo: Any, icon: int, owner: Any, name: str) -> None:  # type: ignore[override]
        row = layout.row(align=True)
        row.label(text=photo.name, icon_value=photo_list.thumbnail(photo), translate=False)
        state = row.row()
        state.alignment = "RIGHT"
        if photo.state == "PLACED":
            state.label(text=f"{photo.error:.2f} px" if photo.error >= 0 else "Placed")
            state.operator("setpiece.look_through", text="", icon="VIEW_CAMERA", emboss=False).camera = photo.camera
        elif photo.state == "LEFT_OUT":
            state.alert = True
            state.label(text="Left out", icon="ERROR")


class SETPIECE_PT_main(Sidebar):
    bl_label = "Setpiece"

    def draw(self, context: Any) -> None:
        layout, settings, engine = self.layout, context.scene.setpiece, current_engine()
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
            if why_not:
                paragraph(layout, why_not, "INFO")
        if job:
            job_status(layout, job)


def _draw_photos(layout: Any, settings: Any) -> None:
    row = layout.row(align=True)
    row.operator("setpiece.add_photos", text="Add Photos", icon="FILE_IMAGE")
    row.operator("setpiece.add_folder", icon="FILE_FOLDER")
    row.menu("SETPIECE_MT_photos", text="", icon="DOWNARROW_HLT")
    if not settings.photos:
        paragraph(layout.box(), "Add overlapping photos of one place, or drop them on the viewport.").active = False
        return
    layout.template_list("SETPIECE_UL_photos", "", settings, "photos", settings, "active_photo", rows=5)
    photo = settings.photos[min(settings.active_photo, len(settings.photos) - 1)]
    placed = sum(photo.state == "PLACED" for photo in settings.photos)
    split = layout.split(factor=0.38)
    split.template_icon(photo_list.thumbnail(photo), scale=PREVIEW_ROWS)
    column = split.column(align=True)
    column.separator(factor=1.5)
    column.label(text=f"{placed} of {len(settings.photos)} placed" if placed else f"Photos: {len(settings.photos)}")
    column.separator()
    column.operator("setpiece.remove_photo", icon="REMOVE")
    if photo.state == "LEFT_OUT":
        paragraph(layout.box(), f"{photo.name}: {photo.reason}", "ERROR")


class SETPIECE_MT_photos(bpy.types.Menu):
    bl_label = "Photos"
    bl_description = "More ways to fill or empty the list"

    def draw(self, context: Any) -> None:
        self.layout.operator("setpiece.add_references", icon="IMAGE_REFERENCE")
        self.layout.separator()
        self.layout.operator("setpiece.clear_photos", icon="X")


class SETPIECE_PT_options(Sidebar):
    bl_label = "Options"
    bl_parent_id = "SETPIECE_PT_main"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.setpiece
        layout.use_property_split, layout.use_property_decorate = True, False
        for budget, output in (("triangles", "mesh"), ("splats", "splats")):
            row = layout.row()
            row.active = output in settings.only
            row.prop(settings, budget)
        layout.prop(settings, "device")
        layout.prop(settings, "results", placeholder="Beside the .blend")


CLASSES = (SETPIECE_UL_photos, SETPIECE_MT_photos, SETPIECE_PT_main, SETPIECE_PT_options)
