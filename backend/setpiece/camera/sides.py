"""The pinhole plates of a fisheye or 360° photo. One looks ahead, and others to the sides that the lens reaches."""

from __future__ import annotations

import cv2
import numpy as np

from ..core.arrays import Bools, Float64
from ..schema import Lens, Pinhole
from .lens import to_pixels, to_rays
from .models import equirectangular

_FARTHEST = np.radians(88)  # from a fisheye's axis. Beyond it come the dark rim of its circle, and whoever holds it
_HALF, _WIDEST_HALF = np.radians(
    [48, 60]
)  # of a plate's field of view: sides overlap, and a lone plate stretches no more
_LEAST_TURN = np.radians(20)  # for a side to be worth a plate
_AXES = {"left": (0, 1, 0), "right": (0, -1, 0), "up": (-1, 0, 0), "down": (1, 0, 0)}

Turn = tuple[float, float, float]  # a rotation vector, from the photo's axes to a plate's
AHEAD = 0.0, 0.0, 0.0


def wide_plates(lens: Lens) -> dict[str, tuple[Turn, Pinhole]]:
    """By their sides' names, of which that ahead is empty. Their centres are as sharp as the photo's."""
    if lens.model == equirectangular.NAME:
        turns, halves = dict.fromkeys(_AXES, np.pi / 2), np.full(2, _HALF)
    else:
        edges = np.array([[0, lens.cy], [lens.width, lens.cy], [lens.cx, 0], [lens.cx, lens.height]], float)
        reaches = np.arccos(to_rays(lens, edges)[0][:, 2]).clip(0.1, _FARTHEST)
        turns = {side: turn for side, turn in zip(_AXES, reaches - _HALF, strict=True) if turn > _LEAST_TURN}
        halves = reaches.reshape(2, 2).min(axis=1).clip(max=_HALF if turns else _WIDEST_HALF)
    width, height = (2 * lens.fx * np.tan(halves)).astype(int).tolist()
    plate = Pinhole(width, height, lens.fx, width / 2, height / 2)
    sides = {side: tuple((turn * np.array(_AXES[side])).tolist()) for side, turn in turns.items()}
    behind = {"back": (0.0, np.pi, 0.0)} if lens.model == equirectangular.NAME else {}
    return {side: (turn, plate) for side, turn in ({"": AHEAD} | sides | behind).items()}


def rotation_of(turn: Turn) -> Float64:
    return cv2.Rodrigues(np.array(turn))[0]


def rim_of(lens: Lens) -> Bools:
    """(h, w): what a fisheye's plates are not to use. That includes the outermost pixels, which repeat outward."""
    reach = to_pixels(lens, np.array([np.sin(_FARTHEST), 0, np.cos(_FARTHEST)]))[0] - lens.cx
    rows, columns = np.ogrid[1 : lens.height - 1, 1 : lens.width - 1]
    return np.pad(np.hypot(columns - lens.cx, (rows - lens.cy) * lens.fx / lens.fy) > reach, 1, constant_values=True)
