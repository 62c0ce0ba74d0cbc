"""Between a lens's picture and its plate: the plate's pinhole, and the maps that lead each way."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import cv2
import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from ..core.arrays import Float32, Float64, Int16, UInt16
from ..schema import Lens, Pinhole
from . import lens as plain
from .sides import AHEAD, Turn, rotation_of

_NO_SOURCE = -1e4  # where a map sends a pixel that the other picture has no place for: far outside it
_WORTH_A_KERNEL = 2_000_000  # pixels; a job with smaller pictures gains less than numba takes to start
_NODES = 20  # along each side; enough for a thousandth of a pixel, unless the lens is near folding
_BAND = 32  # rows at a time, which stay in the processor's cache
_TOLERANCE = 0.01  # pixels
_MARGIN = 2  # pixels, so that a filter at the footage's corners still has the plate to read
_WIDEST = 0.5  # of the footage's size, on each side; a fisheye's corners would never fit


def plate_camera(lens: Lens, locked: bool = False) -> Pinhole:
    """The pinhole of the lens's size and centre. Unless locked, it zooms in until no pixel is blank."""
    focals = min(lens.fx, lens.fy) * 1.002 ** np.arange(1 if locked else 500)
    pixels = plain.to_pixels(lens, plate_rays(_border(lens), focals[:, None], lens.cx, lens.cy))
    whole = ((pixels >= 0) & (pixels <= [lens.width, lens.height])).all(axis=(1, 2))
    return Pinhole(lens.width, lens.height, float(focals[whole.argmax() if whole.any() else -1]), lens.cx, lens.cy)


def overscan(lenses: Iterable[Lens]) -> tuple[int, int]:
    """The pixels to add on each side, so that a plate holds all of the footage."""
    needed = np.zeros(2)
    for lens in lenses:
        size, rays = np.array([lens.width, lens.height]), plain.to_rays(lens, _border(lens))[0]
        ideal = plain.on_plate(rays, overscanned(lens, (0, 0)))
        beyond = np.maximum(0.5 - ideal, ideal - size + 0.5).max(axis=0)
        needed = np.maximum(needed, np.minimum(np.where(beyond > 1e-5, beyond + _MARGIN, 0), _WIDEST * size))
    across, down = np.ceil(needed).astype(int).tolist()
    return across, down


def overscanned(lens: Lens, margins: tuple[int, int]) -> Pinhole:
    across, down = margins
    return Pinhole(lens.width + 2 * across, lens.height + 2 * down, lens.fx, lens.cx + across, lens.cy + down)


def in_picture(lens: Lens, plate: Pinhole, turn: Turn = AHEAD) -> Float32:
    """(h, w, 2): where each pixel of the plate lies in the lens's picture."""
    rotation = rotation_of(turn)
    return pixel_map(
        lambda optics, xy: optics.to_pixels(lens, plate_rays(xy, plate.focal, plate.cx, plate.cy) @ rotation), plate
    )


def in_plate(lens: Lens, plate: Pinhole) -> Float32:
    """(h, w, 2): where each pixel of the lens's picture lies in the plate."""

    def places(optics: ModuleType, xy: Float64) -> Float64:
        rays, valid = optics.to_rays(lens, xy)
        return np.where((valid & (rays[..., 2] > 0))[..., None], plain.on_plate(rays, plate), np.nan)

    return pixel_map(places, lens)


def undistort(pixels: NDArray[Any], lens: Lens, plate: Pinhole, turn: Turn = AHEAD) -> NDArray[Any]:
    """What the plate's pinhole sees, from a picture of the lens's size."""
    if lens == Lens(plate.width, plate.height, plate.focal, plate.focal, plate.cx, plate.cy):
        return pixels
    return remap(pixels, *(_ahead if turn == AHEAD else _sides)(lens, plate, turn))


def fixed_point(places: Float32) -> tuple[Int16, UInt16]:
    """A map as `remap` takes it. OpenCV has pixel centres at whole numbers."""
    return cv2.convertMaps(places - np.float32(0.5), None, cv2.CV_16SC2)


def remap(pixels: NDArray[Any], whole: Int16, fractions: UInt16) -> NDArray[Any]:
    """With a cubic filter and the border repeated."""
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,) and fractions.size > _WORTH_A_KERNEL:
        from ..core.cubic import remap_rgb

        return remap_rgb(pixels, whole, fractions)
    return cv2.remap(pixels, whole, fractions, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _sources(lens: Lens, plate: Pinhole, turn: Turn) -> tuple[Int16, UInt16]:
    return fixed_point(in_picture(lens, plate, turn))


_ahead, _sides = functools.lru_cache(1)(_sources), functools.lru_cache(5)(_sources)  # those of one lens


def _border(lens: Lens) -> Float64:
    """(n, 2) centres of pixels along the frame's four sides."""
    along = np.linspace(0, 1, 33)
    border = np.concatenate([np.column_stack([along, np.full(33, side)]) for side in (0, 1)])
    return np.concatenate([border, border[:, ::-1]]) * [lens.width - 1, lens.height - 1] + 0.5


def plate_rays(xy: Float64, focal: Float64 | float, cx: float, cy: float) -> Float64:
    return np.stack(np.broadcast_arrays(xy[..., 0] - cx, xy[..., 1] - cy, focal), axis=-1)


def pixel_map(function: Callable[[ModuleType, Float64], Float64], frame: Lens | Pinhole) -> Float32:
    """A function of (..., 2) pixels at each pixel. Where it is smooth, a few Chebyshev points give them all."""
    nodes, sides = chebyshev.chebpts1(_NODES), (frame.width, frame.height)
    values = function(plain, np.dstack(np.meshgrid(*((nodes + 1) * side / 2 for side in sides))))
    fit, centres = np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1)), [np.arange(side) + 0.5 for side in sides]
    across, down = (chebyshev.chebvander(2 * centre / len(centre) - 1, _NODES - 1) @ fit for centre in centres)
    found, lines = np.empty((*sides[::-1], 2), np.float32), (across @ values).reshape(_NODES, -1)
    for top in range(0, frame.height, _BAND):  # in 32 bits, the product would round by BLAS's number of threads
        found[top : top + _BAND] = (down[top : top + _BAND] @ lines).reshape(-1, frame.width, 2)
    columns, rows = np.meshgrid(*(np.linspace(0, side - 1, _NODES, dtype=int) for side in sides))
    if np.abs(function(plain, np.dstack([columns, rows]) + 0.5) - found[rows, columns]).max() < _TOLERANCE:
        return found
    from . import kernels

    for row, y in enumerate(centres[1]):
        found[row] = function(kernels, np.column_stack([centres[0], np.full(frame.width, y)]))
    return np.nan_to_num(found, copy=False, nan=_NO_SOURCE)
