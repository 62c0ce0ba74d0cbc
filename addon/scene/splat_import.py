"""Brings other tools' splat files into a scene. Every file is read before anything is made."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...backend.setpiece.errors import InputError
from ..formats.arrays import Bytes
from ..formats.decoding import MOST_SPLATS
from ..formats.sog import META
from ..formats.splat_files import read_splat_file
from ..formats.splats import TO_Z_UP
from .imports import adopt, new_root
from .mesh import packed_image
from .settings import settings_of
from .splats import prepare_to_render, splat_object


def import_splats(scene: Scene, paths: Sequence[Path], up: str) -> list[Object]:
    """A root for each file. `up` is the axis that points up in them, or AUTO for what is usual in each format."""
    if up not in ("AUTO", *TO_Z_UP):
        raise InputError(f"Up is AUTO or one of {', '.join(TO_Z_UP)}, not {up}.")
    files = [read_splat_file(path, decoded) for path in paths]
    notes, roots = "\n".join(prepare_to_render(scene)), []
    for path, (splats, usual_up) in zip(paths, files, strict=True):
        roots.append(root := new_root(scene, path.parent.name if path.name == META else path.stem))
        root.matrix_basis = Matrix(TO_Z_UP[usual_up if up == "AUTO" else up].tolist())
        adopt(root, splat_object(splats, f"{root.name} Splats"), "SPLATS")
        settings_of(root).notes = notes
    return roots


def decoded(picture: bytes) -> Bytes:
    """A picture file's (height, width, 4) bytes as they are stored, top row first. A damaged one has no pixels."""
    if not picture:
        return np.empty((0, 0, 4), np.uint8)
    image = packed_image(picture, "Splat Data")
    try:
        image.alpha_mode, image.colorspace_settings.is_data = "CHANNEL_PACKED", True
        width, height = cast(Sequence[int], image.size)
        if image.is_float or width * height > 2 * MOST_SPLATS:
            raise ValueError("a picture of it is too large, or has more than 8 bits a channel")
        pixels = np.empty((height, width, 4), np.float32)
        if pixels.size:
            image.pixels.foreach_get(pixels.ravel())
        return np.rint(pixels[::-1] * 255).astype(np.uint8)
    finally:
        bpy.data.images.remove(image)
