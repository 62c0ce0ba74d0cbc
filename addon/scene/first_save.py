"""Blender keeps a full path full when a file is first saved. Plates in the project folder should move with it."""

from __future__ import annotations

from pathlib import Path

import bpy
from bpy.types import Image

from .imports import plates, roots
from .paths import replace_path

_full_paths: dict[Image, str] = {}


@bpy.app.handlers.persistent
def before(filepath: str, *_: object) -> None:
    if bpy.data.is_saved or not filepath:  # from then on, Blender remaps relative paths itself
        return
    folder = Path(filepath).parent.resolve()
    for image in (background.image for root in roots(bpy.data) if not root.library for background in plates(root)):
        if Path(image.filepath).is_relative_to(folder):
            _full_paths[image] = image.filepath
            replace_path(image, "filepath_raw", f"//{Path(image.filepath).relative_to(folder)}")


@bpy.app.handlers.persistent
def after(*_: object) -> None:
    if not bpy.data.is_saved:  # it was a copy, or it failed
        for image, path in _full_paths.items():
            image.filepath_raw = path
    _full_paths.clear()
