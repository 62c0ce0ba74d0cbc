"""A frame's warp: how far each pixel must move to undo a rolling shutter and a stabiliser's crop.

It is a polynomial, as (TERMS, 2) coefficients in pixels, over coordinates that run from -1 to 1 across the frame. The
frame's lens and pose are those of the straightened picture.
"""

from __future__ import annotations

from dataclasses import replace
from types import ModuleType

import cv2
import numpy as np

from ..core.arrays import Bools, Float32, Float64, UInt8
from ..schema import Lens, Pinhole
from . import undistort
from .lens import on_plate

_DEGREE = 4  # a turn seen through radial distortion has this one
_ACROSS, _DOWN = np.array([(total - down, down) for total in range(_DEGREE + 1) for down in range(total + 1)]).T
_ITERATIONS = 10  # each leaves the share of the error that is the warp's slope, which a whip pan takes to a third
TERMS = len(_ACROSS)
GRID = np.dstack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2)).reshape(-1, 2)


def monomials(places: Float64) -> Float64:
    """(..., TERMS) of (..., 2) coordinates from -1 to 1, by rising degree."""
    across, down = (np.vander(axis.ravel(), _DEGREE + 1, increasing=True) for axis in np.moveaxis(places, -1, 0))
    return (across[:, _ACROSS] * down[:, _DOWN]).reshape(*places.shape[:-1], TERMS)


def through(shifts: Float64) -> Float64:
    """(..., TERMS, 2) the warps that best give (..., len(GRID), 2) shifts at the grid's places."""
    return np.linalg.pinv(monomials(GRID)) @ shifts


def reach(warps: Float64) -> tuple[int, int]:
    """The pixels by which any of (..., TERMS, 2) warps moves anything, across and down."""
    across, down = np.ceil(np.abs(monomials(GRID) @ warps).reshape(-1, 2).max(axis=0)).astype(int).tolist()
    return across, down


def straightened(xy: Float64, warp: Float64, lens: Lens) -> Float64:
    """Where (..., 2) pixels of the footage lie in the lens's picture."""
    return xy + monomials(2 * xy / [lens.width, lens.height] - 1) @ warp


@np.errstate(all="ignore")
def bent(xy: Float64, warp: Float64, lens: Lens) -> Float64:
    """Where (..., 2) pixels of the lens's picture lie in the footage."""
    found = xy
    for _ in range(_ITERATIONS):
        found = found + xy - straightened(found, warp, lens)
    return found


def overscan(lenses: list[Lens], warps: Float64 | None) -> tuple[int, int]:
    """As `undistort.overscan`, for footage that any of the warps straightens."""
    x, y = (0, 0) if warps is None else reach(warps)
    grown = [
        replace(one, width=one.width + 2 * x, height=one.height + 2 * y, cx=one.cx + x, cy=one.cy + y) for one in lenses
    ]
    across, down = undistort.overscan(grown)
    return across + x, down + y


def in_footage(lens: Lens, plate: Pinhole, warp: Float64 | None) -> Float32:
    """(h, w, 2): where each pixel of the plate lies in the footage."""

    def places(optics: ModuleType, xy: Float64) -> Float64:
        assert warp is not None
        return bent(optics.to_pixels(lens, undistort.plate_rays(xy, plate.focal, plate.cx, plate.cy)), warp, lens)

    return undistort.in_picture(lens, plate) if warp is None else undistort.pixel_map(places, plate)


def in_plate(lens: Lens, plate: Pinhole, warp: Float64 | None) -> Float32:
    """(h, w, 2): where each pixel of the footage lies in the plate."""

    def places(optics: ModuleType, xy: Float64) -> Float64:
        assert warp is not None
        rays, valid = optics.to_rays(lens, straightened(xy, warp, lens))
        return np.where(valid[..., None], on_plate(rays, plate), np.nan)

    return undistort.in_plate(lens, plate) if warp is None else undistort.pixel_map(places, lens)


def straighten(pixels: UInt8, ignored: Bools | None, warp: Float64, lens: Lens) -> tuple[UInt8, Bools]:
    """The lens's picture from a frame of the footage, and what to ignore in it, which includes what the frame lacks."""
    whole, fractions = undistort.fixed_point(undistort.pixel_map(lambda _, xy: bent(xy, warp, lens), lens))
    kept = np.ones(pixels.shape[:2], np.uint8) if ignored is None else (~ignored).astype(np.uint8)
    return undistort.remap(pixels, whole, fractions), cv2.remap(kept, whole, None, cv2.INTER_NEAREST) == 0
