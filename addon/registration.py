"""Everything that enabling the add-on adds to Blender."""

from __future__ import annotations

from typing import Any

import bpy

from .engine import jobs
from .scene import first_save, textures
from .ui import (
    engine_panel,
    file_operators,
    job_operators,
    layout_operators,
    layout_panel,
    main_panel,
    model_panel,
    photo_list,
    photo_operators,
    properties,
    result_operators,
    result_panel,
)

MODULES = (
    properties,
    photo_operators,
    job_operators,
    result_operators,
    file_operators,
    layout_operators,
    main_panel,
    result_panel,
    layout_panel,
    model_panel,
    engine_panel,
)
CLASSES = [cls for module in MODULES for cls in module.CLASSES]
STORED_AS = "setpiece"
OWNERS: dict[type, type[bpy.types.PropertyGroup]] = {
    bpy.types.Scene: properties.SetpieceScene,
    bpy.types.Object: properties.SetpieceObject,
}


@bpy.app.handlers.persistent
def _before_load(*_: object) -> None:
    """A reconstruction belongs to the file that is being closed. A set-up does not."""
    if jobs.latest and jobs.latest.kind == "RECONSTRUCT":
        jobs.abandon()


HANDLERS: Any = (
    (bpy.app.handlers.load_pre, _before_load),
    (bpy.app.handlers.save_pre, first_save.before),
    (bpy.app.handlers.save_post, first_save.after),
    (bpy.app.handlers.save_post_fail, first_save.after),
    (bpy.app.handlers.load_post, textures.follow_plates),
    (bpy.app.handlers.save_pre, textures.follow_plates),
    (bpy.app.handlers.save_post, textures.follow_plates),
    (bpy.app.handlers.save_post_fail, textures.follow_plates),
)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    for owner, group in OWNERS.items():
        setattr(owner, STORED_AS, bpy.props.PointerProperty(type=group))
    for holder, function in (*HANDLERS, *file_operators.MENUS):
        holder.append(function)


def unregister() -> None:
    jobs.abandon()
    photo_list.forget_thumbnails()
    for holder, function in (*HANDLERS, *file_operators.MENUS):
        holder.remove(function)
    for owner in OWNERS:
        delattr(owner, STORED_AS)
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
