"""Overscan, and the ST maps between footage and its undistorted plates."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..core.camera import at_every_pixel, outermost_pixels, to_pixels, to_rays
from ..core.values import Array
from ..schema import Lens, Pinhole
from .saving import save_floats

_MARGIN = 2  # pixels, so that a filter at the footage's corners still has the plate to read
_WIDEST = 0.5  # of the footage's size, on each side; a fisheye's corners would never fit
_LARGEST_COMPACT = 2300  # pixels; 24 bits then place one within 0.02


def overscan(lenses: Iterable[Lens]) -> tuple[int, int]:
    """The pixels to add on each side, so that a plate holds all of the footage."""
    needed = np.zeros(2)
    for lens in lenses:
        size, ideal = (
            np.array([lens.width, lens.height]),
            to_rays(lens, outermost_pixels(lens)) * lens.fx + [lens.cx, lens.cy],
        )
        beyond = np.nan_to_num(np.maximum(0.5 - ideal, ideal - size + 0.5), nan=np.inf).max(axis=0)
        needed = np.maximum(needed, np.minimum(np.where(beyond > 1e-6, beyond + _MARGIN, 0), _WIDEST * size))
    across, down = np.ceil(needed).astype(int).tolist()
    return across, down


def plate_of(lens: Lens, margins: tuple[int, int]) -> Pinhole:
    across, down = margins
    return Pinhole(lens.width + 2 * across, lens.height + 2 * down, lens.fx, lens.cx + across, lens.cy + down)


def in_footage(lens: Lens, plate: Pinhole) -> Array:
    """(h, w, 2): where each pixel of the plate lies in the footage."""
    return at_every_pixel(
        lambda xy: to_pixels(lens, (xy - [plate.cx, plate.cy]) / plate.focal), plate.width, plate.height
    )


def in_plate(lens: Lens, plate: Pinhole) -> Array:
    """(h, w, 2): where each pixel of the footage lies in the plate."""
    return at_every_pixel(lambda xy: to_rays(lens, xy) * plate.focal + [plate.cx, plate.cy], lens.width, lens.height)


def write_st_maps(lens: Lens, plate: Pinhole, undistort: Path, redistort: Path, compact: bool = False) -> None:
    """Nuke's convention: red runs from 0 at the source's left edge to 1 at its right, green from bottom to top.

    `compact` maps take a fifth of the space and half the time, and keep 24 of their 32 bits.
    """
    compact = compact and max(plate.width, plate.height) <= _LARGEST_COMPACT
    for pixels, source, path in ((in_footage(lens, plate), lens, undistort), (in_plate(lens, plate), plate, redistort)):
        across, up = pixels[..., 0] / source.width, 1 - pixels[..., 1] / source.height
        save_floats({"R": across, "G": up, "B": np.zeros(up.shape, np.float16)}, path, {}, compact)
