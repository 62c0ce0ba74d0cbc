"""Completes the background mask, which the network finds in patches: a cloudy sky, or gaps in an object."""

from __future__ import annotations

import cv2
import numpy as np

from ..core.arrays import Bools, Float32, Floats, UInt8

UNSURE = 0.02  # of the depth
SAME_COLOUR, OTHER_COLOUR = 8.0, 50.0  # 8-bit levels from the background around


def _around(image: Floats, share: int) -> Floats:
    """The mean over a square of one `share`th of the longer side."""
    return cv2.blur(image, (max(image.shape[:2]) // share + 1,) * 2)


def grow_background(background: Bools, error: Float32, pixels: UInt8) -> Bools:
    """Add what lies near the background and has either an unsure depth or the background's very colour.

    What has quite another colour is an object that the network could not match, and not background.
    """
    if not background.any():
        return background
    mask, colours = background.astype(np.float32), pixels.astype(np.float32)
    nearby = _around(mask, 3)
    its_colour = _around(colours * mask[..., None], 3) / (nearby[..., None] + 1e-6)
    unlike = cv2.transform(np.abs(colours - its_colour), np.full((1, 3), 1 / 3))
    alike = (unlike < SAME_COLOUR) & (nearby > 0.1)
    alike = cv2.morphologyEx(alike.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0  # not a dark crack
    return alike | ((background | ((_around(mask, 12) > 0.15) & (error > UNSURE))) & (unlike < OTHER_COLOUR))
