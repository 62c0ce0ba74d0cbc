"""Operators whose points are picked by clicks on an import's mesh, planes or tie points."""

from __future__ import annotations

from typing import ClassVar

import bpy
from bpy.types import Context, Event
from mathutils import Vector

from ..scene.imports import SOLID, current_root, parts
from .operator import REDO, Operator, Status, needs

POINT_NAMES = ("first", "second", "third")
NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "NUMPAD", "MOUSEROTATE", "LEFT_ARROW", "RIGHT_ARROW", "TIMER")


class PickingOperator(Operator):
    """A click on its button asks for a point for each of `prompts`. A script gives `first`, `second` and `third`."""

    bl_options = REDO
    prompts: ClassVar[tuple[str, ...]]

    @classmethod
    def objection(cls, context: Context) -> str:
        return needs(context, "This import has no mesh and no tie points to pick", *SOLID)

    def invoke(self, context: Context, event: Event) -> Status:
        from . import marks

        if self.properties.is_property_set("first"):
            return self.execute(context)
        root = current_root(context.scene)
        if not (context.area and context.area.type == "VIEW_3D"):
            self.report({"ERROR"}, "Points are picked in the 3D Viewport.")
            return {"CANCELLED"}
        if not any(obj.visible_get() for obj in parts(root, "MESH", "PLANE", "POINTS")):
            self.report({"ERROR"}, "Show the mesh or the points first: they are what you click on.")
            return {"CANCELLED"}
        self._picked: list[Vector] = []
        self._area = context.area
        self._handler = bpy.types.SpaceView3D.draw_handler_add(marks.draw, (self._picked,), "WINDOW", "POST_PIXEL")
        context.window.cursor_modal_set("CROSSHAIR")
        context.window_manager.modal_handler_add(self)
        self._prompt()
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Status:
        from . import marks

        if event.type in ("ESC", "RIGHTMOUSE") or not current_root(context.scene):
            self.cancel(context)
            return {"CANCELLED"}
        if event.type.startswith(NAVIGATION) or event.alt:  # Alt and a drag stand in for the middle button
            return {"PASS_THROUGH"}
        if event.type == "LEFTMOUSE" and event.value == "PRESS":
            point = marks.point_at(current_root(context.scene), self._area, event.mouse_x, event.mouse_y)
            if point is not None:
                self._picked.append(point)
            if len(self._picked) == len(self.prompts):
                self.cancel(context)
                for name, picked in zip(POINT_NAMES, self._picked, strict=False):
                    setattr(self, name, picked)
                return self.execute(context)
            self._prompt("Nothing is there. " if point is None else "")
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._handler, "WINDOW")
        context.window.cursor_modal_restore()
        self._area.header_text_set(None)
        self._area.tag_redraw()

    def _prompt(self, first: str = "") -> None:
        self._area.header_text_set(f"{first}Click {self.prompts[len(self._picked)]}. Esc cancels.")
        self._area.tag_redraw()
