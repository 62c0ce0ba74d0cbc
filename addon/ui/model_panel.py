"""Listing, downloading and removing pretrained models."""

import bpy
from bpy.props import EnumProperty
from bpy.types import Context, Event

from ...backend.setpiece.pretrained.catalogue import CATALOGUE, Task, models_for
from ..engine import jobs, models
from .operator import EngineOperator, Status, api
from .widgets import Sidebar, job_status, offline_notice, paragraph

MODEL = EnumProperty(name="Model", items=[(name, model.title, model.terms) for name, model in CATALOGUE.items()])


class SETPIECE_OT_download_model(EngineOperator):
    """Download this model from Hugging Face. A download that was stopped goes on where it was"""

    bl_idname = "setpiece.download_model"
    bl_label = "Download"

    model: MODEL

    def start(self, context: Context) -> jobs.Job:
        return api().download_model(self.model)


class SETPIECE_OT_remove_model(EngineOperator):
    """Delete this model's file from the models folder"""

    bl_idname = "setpiece.remove_model"
    bl_label = "Remove Model"

    model: MODEL

    def invoke(self, context: Context, event: Event) -> Status:
        title = f"Delete {CATALOGUE[self.model].title}?"
        return context.window_manager.invoke_confirm(self, event, title=title, confirm_text="Delete")

    def start(self, context: Context) -> jobs.Job:
        return api().remove_model(self.model)


class SETPIECE_PT_models(Sidebar):
    bl_label = "Models"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, installed = self.layout, models.installed()
        for task in Task:
            paragraph(layout, task.value).active = False
            for model in models_for(task):
                column = layout.box().column(align=True)
                column.label(text=model.title, icon="CHECKMARK" if model in installed else "BLANK1")
                column.label(text=model.terms, icon="BLANK1")
                row = column.row()
                if model in installed:
                    row.operator("setpiece.remove_model", text="Remove", icon="TRASH").model = model.name
                else:
                    row.enabled = bpy.app.online_access
                    row.operator("setpiece.download_model", icon="IMPORT").model = model.name
        if jobs.latest and jobs.latest.kind == "MODEL":
            job_status(layout, jobs.latest)
        if len(installed) < len(CATALOGUE):
            offline_notice(layout)


CLASSES = (SETPIECE_OT_download_model, SETPIECE_OT_remove_model, SETPIECE_PT_models)
