"""Setting up and checking the engine, in the sidebar and in the preferences."""

import os

import bpy
from bpy.props import StringProperty
from bpy.types import Context, UILayout

from ...backend.setpiece.core.nvidia import nvidia_card
from ...backend.setpiece.pretrained import catalogue
from ..engine import jobs
from ..engine.environment import EXTENSION, VARIABLE, Engine, current_engine, private_engine, size_text
from .widgets import Sidebar, job_status, offline_notice, paragraph


def draw_set_up(layout: UILayout, engine: Engine) -> None:
    """What a user sees until the engine can run."""
    job = jobs.latest if jobs.latest and jobs.latest.kind == "SET_UP" else None
    if job and job.running:
        job_status(layout, job)
    elif engine.problem:
        paragraph(layout, engine.problem, "ERROR")
    else:
        again = engine.plan and engine.plan.stamp("libraries")
        paragraph(layout, "The engine needs an update." if again else "Set up the engine once. It takes a few minutes.")
        _offer(layout, {"Update Engine" if again else "Set Up Engine": engine} | other_build(engine), height=1.5)
        if job:
            job_status(layout, job)


def other_build(engine: Engine) -> dict[str, Engine]:
    """By its button's label. The CUDA build is offered only where it can run."""
    if engine.plan and engine.plan.torch == "cuda":
        return {"Switch to the CPU Build": private_engine("cpu")}
    if (card := nvidia_card()) and not card.obstacle and not (cuda := private_engine("cuda")).problem:
        return {f"{'Set Up for' if engine.stale else 'Switch to'} {card.name}": cuda}
    return {}


def _offer(layout: UILayout, offers: dict[str, Engine], height: float = 1.0) -> None:
    """A button for each set-up, with the size of its download in view before the click."""
    for label, engine in offers.items():
        assert engine.plan
        column = layout.column(align=True)
        row = column.row()
        row.scale_y, row.enabled = height, bpy.app.online_access or not engine.download
        button = row.operator("setpiece.set_up_engine", text=label, icon="IMPORT" if engine.download else "SETTINGS")
        button.torch, button.download, button.afresh = engine.plan.torch, bool(engine.download), engine.plan.afresh
        column.label(text=f"Downloads {size_text(engine.download)}" if engine.download else "Needs no download")
    if any(engine.download for engine in offers.values()):
        offline_notice(layout)
    if (card := nvidia_card()) and card.obstacle:
        paragraph(layout, f"Setpiece runs on the CPU here. {card.obstacle}", "INFO")


def draw_care(layout: UILayout, engine: Engine) -> None:
    """For an engine that can run."""
    job = jobs.latest if jobs.latest and jobs.latest.kind in ("SET_UP", "CHECK") else None
    paragraph(
        layout, "The private engine is set up." if engine.plan else f"Shared engine: {engine.python}", "CHECKMARK"
    )
    layout.operator("setpiece.check_engine", icon="VIEWZOOM")
    if job and job.kind == "CHECK" and job.output:
        box = layout.box()
        column = box.column(align=True)
        for line in job.output:
            paragraph(column, line, "ERROR" if line.startswith("Problem") else "NONE")
        box.operator("setpiece.copy_details", icon="COPYDOWN")
    if job and (job.running or not job.output):
        job_status(layout, job)
    if engine.plan and not jobs.running():
        _offer(layout, {"Reinstall Engine": private_engine(afresh=True)} | other_build(engine))


def awaits_set_up(engine: Engine) -> bool:
    job = jobs.running()
    return job.kind == "SET_UP" if job else bool(engine.problem or engine.needs_asking)


class SETPIECE_PT_engine(Sidebar):
    bl_label = "Engine"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return not awaits_set_up(current_engine())

    def draw(self, context: Context) -> None:
        draw_care(self.layout, current_engine())


class SetpiecePreferences(bpy.types.AddonPreferences):
    bl_idname = EXTENSION

    engine: StringProperty(
        name="Shared Engine",
        description=(
            "A Python, or a virtual environment's folder, that has Setpiece installed. "
            f"If empty, the {VARIABLE} environment variable, or else the private engine"
        ),
        subtype="FILE_PATH",
    )
    models: StringProperty(
        name="Models Folder",
        description=(
            "Where pretrained models are kept, such as a studio's shared folder. "
            f"If empty, the {catalogue.FOLDER_VARIABLE} environment variable, or else a folder of the user's"
        ),
        subtype="DIR_PATH",
    )

    def draw(self, context: Context) -> None:
        layout, engine = self.layout, current_engine()
        paragraph(layout, "Setpiece is in the 3D Viewport's sidebar: press N there, and choose its tab.", "INFO")
        (draw_set_up if awaits_set_up(engine) else draw_care)(layout.box(), engine)
        layout.prop(self, "engine", placeholder=os.environ.get(VARIABLE, "None: use the private engine"))
        layout.prop(self, "models", placeholder=str(catalogue.folder()))


CLASSES = (SETPIECE_PT_engine, SetpiecePreferences)
