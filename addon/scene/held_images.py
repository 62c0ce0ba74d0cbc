"""Images that have no file of their own, or differ from it: packed, generated or painted on."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath
from typing import Any

import bpy
from bpy.types import Image

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.ingest.sequences import PHOTO_SUFFIXES
from .paths import held_folder


def is_held(image: Image) -> bool:
    return bool(image.packed_file or image.is_dirty or image.source in ("GENERATED", "VIEWER"))


def name_for(image: Image, taken: set[str]) -> str:
    """A file name that is not among those taken."""
    suffix = _packed_suffix(image) or (".exr" if image.is_float else ".png")
    stem = bpy.path.clean_name(Path(image.name).stem)
    while stem + suffix in taken:
        stem += "_"
    return stem + suffix


def write(image: Image, name: str) -> None:
    """Write it for the engine, without changing the image. A packed file stays as it is, so that its lens is known."""
    path = held_folder() / name
    try:
        path.parent.mkdir(exist_ok=True)
        if _packed_suffix(image) == path.suffix:
            path.write_bytes(image.packed_file.data)
        else:
            _save_pixels(image, path)
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot write the image {image.name} for the engine: {error}") from error


def _packed_suffix(image: Image) -> str:
    suffix = PureWindowsPath(image.filepath).suffix.lower()
    return suffix if image.packed_file and not image.is_dirty and suffix in PHOTO_SUFFIXES else ""


def _save_pixels(image: Any, path: Path) -> None:
    """The stubs give an image's size and pixels no items."""
    import numpy as np

    if not image.size[0] or image.channels != 4:
        raise RuntimeError("Blender has no color pixels for it. Save it to a file, and add that.")
    copy: Any = bpy.data.images.new(image.name, *image.size, alpha=True, float_buffer=image.is_float)
    try:
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
        copy.pixels.foreach_set(pixels)
        copy.filepath_raw, copy.file_format = str(path), "OPEN_EXR" if path.suffix == ".exr" else "PNG"
        copy.save()
    finally:
        bpy.data.images.remove(copy)
