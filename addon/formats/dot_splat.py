"""The .splat file of antimatter15's viewer: 32 bytes a splat, with no header and no view-dependent colour."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .arrays import fields_of
from .decoding import check_count, constant_harmonic, refusing, shares, sound
from .splats import Splats

_ROW = np.dtype([("position", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("rotation", "u1", 4)])
_UNIT_TOLERANCE = 0.05  # of a rotation's length; rounding to bytes changes it by under 0.02


def read_dot_splat(path: Path) -> Splats:
    with refusing(path):
        count, left_over = divmod(path.stat().st_size, _ROW.itemsize)
        if left_over:
            raise ValueError("it is cut short, or is not a .splat file")
        check_count(count)
        rows = fields_of(np.fromfile(path, _ROW))
        rgba, rotations = shares(rows["rgba"], 255), shares(rows["rotation"], 128) - 1
        if np.mean(np.abs(np.linalg.norm(rotations, axis=1) - 1) < _UNIT_TOLERANCE) < 0.5:  # there is no other sign
            raise ValueError("it is damaged, or is not a .splat file")
        scales = np.abs(rows["scale"])
        return sound(Splats(rows["position"], scales, rotations, rgba[:, 3], constant_harmonic(rgba[:, :3])))
