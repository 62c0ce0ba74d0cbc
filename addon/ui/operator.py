"""What Setpiece's operators have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Context, Event, SpaceView3D

from ...backend.setpiece.errors import InputError
from ..engine import jobs
from ..engine.environment import current_engine
from ..engine.jobs import Job
from ..scene.imports import current_root, parts
from .properties import RELATIVE

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import OperatorReturnItems, OperatorTypeFlagItems, PropertyFlagItems

Status = set["OperatorReturnItems"]

UNDO: set[OperatorTypeFlagItems] = {"UNDO"}
REDO: set[OperatorTypeFlagItems] = {"REGISTER", "UNDO"}
NO_UNDO: set[OperatorTypeFlagItems] = set()
HIDDEN: set[PropertyFlagItems] = {"HIDDEN", "SKIP_SAVE"}
HIDDEN_PATH = HIDDEN | RELATIVE
NO_IMPORT = "Reconstruct or import something first"


def api() -> Any:
    """Loaded by the first click, because it needs numpy."""
    from .. import api

    return api


def needs(context: Context, otherwise: str, *roles: str) -> str:
    """An objection, unless Blender is in Object Mode and the panel's import has one of these parts."""
    if not (root := current_root(context.scene)):
        return NO_IMPORT
    return otherwise if not parts(root, *roles) else "" if context.mode == "OBJECT" else "Switch to Object Mode first"


def view_of(context: Context) -> SpaceView3D | None:
    return context.space_data if isinstance(context.space_data, SpaceView3D) else None


class Operator(bpy.types.Operator):
    """A subclass writes `run`, and `objection` if it is not always available."""

    bl_options = UNDO

    @classmethod
    def objection(cls, context: Context) -> str:
        """Why the button is disabled, for its tooltip."""
        return ""

    def run(self, context: Context) -> str | None:
        """Do the work, and give a line for the status bar."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Context) -> bool:
        if objection := cls.objection(context):
            cls.poll_message_set(objection.rstrip("."))
        return not objection

    def execute(self, context: Context) -> Status:
        return self.attempt(lambda: self.run(context))

    def attempt(self, work: Callable[[], str | None]) -> Status:
        try:
            if said := work():
                self.report({"INFO"}, said)
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class FileOperator(Operator):
    """Asks for its files, unless they were dropped on the viewport."""

    def invoke(self, context: Context, event: Event) -> Status:
        if self.properties.is_property_set("directory"):
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class JobOperator(Operator):
    """A click starts the job and returns. A script waits for it, and gets its failure as an error."""

    bl_options = NO_UNDO

    def start(self, context: Context) -> Job:
        raise NotImplementedError

    @classmethod
    def objection(cls, context: Context) -> str:
        return jobs.BUSY if jobs.running() else ""

    def invoke(self, context: Context, event: Event) -> Status:
        def begin() -> None:
            self.start(context)

        return self.attempt(begin)

    def run(self, context: Context) -> str | None:
        job = self.start(context)
        job.finish()
        return "\n".join([*job.output, *job.notices])


class EngineOperator(JobOperator):
    """A job that needs an engine that can run."""

    @classmethod
    def objection(cls, context: Context) -> str:
        engine = current_engine()
        return engine.problem or super().objection(context) or "Set up the engine first" * engine.needs_asking
