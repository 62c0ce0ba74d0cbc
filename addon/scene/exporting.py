"""Writes splat objects to a file as they stand in the scene: moved, edited and cropped."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from bpy.types import Object

from ...backend.setpiece.errors import InputError
from ..formats.splats import TO_Z_UP, Splats, joined
from .box import kept
from .imports import world_matrix
from .splats import read_splats


def export_splats(objects: Sequence[Object], path: Path, encode: Callable[[Splats], bytes], up: str) -> int:
    """Give the number written. A failure leaves a file that was at `path` as it was."""
    placed = []
    for obj in objects:
        splats = read_splats(obj)
        to_file = TO_Z_UP[up].T @ np.array(world_matrix(obj))
        placed.append(splats[kept(obj, splats.positions)].transformed(to_file))
    if not any(placed):
        raise InputError("No splats are left to export: they are deleted or outside the box.")
    partial = path.with_name(path.name + ".partial")
    try:
        partial.write_bytes(encode(joined(placed)))
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return sum(map(len, placed))
