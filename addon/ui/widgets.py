"""Pieces that several panels draw."""

from __future__ import annotations

from typing import TYPE_CHECKING

import blf
import bpy
from bpy.types import UILayout

from ..engine.jobs import Job

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

MARGINS = 70  # pixels of a region that a boxed label cannot use, with the sidebar's tabs
ICON_WIDTH = 22
UNCHECKED = "The photos do not confirm this, so it may be degrees off."


class Sidebar(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Setpiece"


def paragraph(layout: UILayout, text: str, icon: IconItems = "NONE") -> UILayout:
    """Labels do not wrap, so this breaks the text to the region's width."""
    preferences = bpy.context.preferences
    scale = preferences.system.ui_scale
    room = bpy.context.region.width - (MARGINS + ICON_WIDTH * (icon != "NONE")) * scale
    blf.size(0, preferences.ui_styles[0].widget.points * scale)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(_wrapped(text, room)):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)
    return column


def job_status(layout: UILayout, job: Job) -> None:
    """Its progress while it runs; afterwards, how it ended unless that was well."""
    if job.running:
        column = layout.column(align=True)
        row = column.row(align=True)
        row.scale_y = 1.5
        row.progress(factor=job.progress.overall, text="Stopping" if job.cancelled else job.progress.stage)
        row.operator("setpiece.cancel", text="", icon="CANCEL")
        left = job.seconds_left()
        column.label(text=f"{job.progress.overall:.0%}" + ("" if left is None else f", {time_left(left)}"))
        for notice in job.notices:
            paragraph(layout, notice, "INFO")
    elif job.failure:
        box = layout.box()
        paragraph(box, job.failure, "ERROR")
        box.operator("setpiece.copy_details", icon="COPYDOWN")
    elif job.cancelled:
        paragraph(layout, "Cancelled.", "INFO")


def offline_notice(layout: UILayout) -> None:
    if not bpy.app.online_access:
        paragraph(layout, "Downloads need online access.", "INTERNET_OFFLINE")
        if not bpy.app.online_access_override:
            layout.prop(bpy.context.preferences.system, "use_online_access")


def time_left(seconds: float) -> str:
    if seconds < 3:
        return "nearly done"
    return f"about {5 * round(seconds / 5)} s left" if seconds < 90 else f"about {round(seconds / 60)} min left"


def _wrapped(text: str, room: float) -> list[str]:
    lines = [""]
    for character in " ".join(text.split()):
        lines[-1] += character
        if character != " " and blf.dimensions(0, lines[-1])[0] > room:
            head, space, tail = lines[-1].rpartition(" ")
            lines[-1:] = [head, tail] if space else [tail[:-1], tail[-1]]  # a long path breaks anywhere
    return lines
