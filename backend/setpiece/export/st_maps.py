"""The ST maps between footage and its undistorted plates."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..camera.undistort import in_picture, in_plate
from ..ingest.footage.saving import save_floats
from ..schema import Lens, Pinhole

_LARGEST_COMPACT = 2300  # pixels; 24 bits then place one within 0.02


def write_st_maps(lens: Lens, plate: Pinhole, undistort: Path, redistort: Path, compact: bool = False) -> None:
    """Nuke's convention: red runs from 0 at the source's left edge to 1 at its right, green from bottom to top.

    `compact` maps take a fifth of the space and half the time, and keep 24 of their 32 bits.
    """
    compact = compact and max(plate.width, plate.height) <= _LARGEST_COMPACT
    for pixels, source, path in ((in_picture(lens, plate), lens, undistort), (in_plate(lens, plate), plate, redistort)):
        across, up = pixels[..., 0] / source.width, 1 - pixels[..., 1] / source.height
        save_floats({"R": across, "G": up, "B": np.zeros(up.shape, np.float16)}, path, {}, compact)
