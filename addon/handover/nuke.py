"""A camera for Nuke: a .chan file, and the knobs that such a file cannot hold."""

from __future__ import annotations

import math
from typing import Final

from mathutils import Euler, Matrix

from .tracks import TO_Y_UP, Track

ORDER: Final = "ZXY"  # Nuke's default


def chan_text(track: Track) -> str:
    """A line for each frame: its number, the position, the rotation and the vertical field of view, in degrees."""
    lines = []
    turn: Euler | None = None
    for exposure in track.exposures:
        pose = TO_Y_UP @ exposure.pose
        rotation = Matrix(pose[:3, :3].tolist())
        turn = rotation.to_euler(ORDER, turn) if turn else rotation.to_euler(ORDER)
        field = 2 * math.atan(track.aperture[1] / 2 / exposure.lens_mm)
        numbers = (*pose[:3, 3], *map(math.degrees, (*turn[:], field)))
        lines.append("\t".join([str(exposure.frame), *(f"{number:.9f}" for number in numbers)]) + "\n")
    return "".join(lines)


def knobs(track: Track) -> dict[str, object]:
    """Nuke measures the window's shift in halves of its width, both ways."""
    width, height = track.aperture
    shift = [2 * offset / width for offset in track.offset]
    return {"haperture": width, "vaperture": height, "win_translate": shift, "rot_order": ORDER}
