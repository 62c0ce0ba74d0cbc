"""Plates with the result drawn over them, as small JPEGs."""

from __future__ import annotations

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...camera.view import View
from ...core.arrays import Float32, Float64
from ...ingest.limits import Unusable
from ...ingest.pictures import opened

Cover = Callable[[View], Float32]  # (h, w) float32: how much of each pixel the drawing covers

SIDE = 960  # pixels along a picture's long side, at most
_INK = np.array([70, 255, 200], np.uint8)
_DIM = 0.8  # so that the ink stands out from a white wall
_MOST_DOTS = 1500
_SUBPIXEL_BITS = 4


def overlay(plate: Path, view: View, cover: Cover) -> bytes | None:
    """None if the plate cannot be read: a result is worth more than its report."""
    try:
        with opened(plate) as file:
            pixels = cv2.convertScaleAbs(file.pixels(SIDE), alpha=_DIM)
    except Unusable:
        return None
    share = cover(view.resized(pixels.shape[1], pixels.shape[0]))
    ink = np.tile(_INK, (*share.shape, 1))
    Image.fromarray(cv2.blendLinear(pixels, ink, 1 - share, share)).save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()


def dots(points: Float64) -> Cover:
    def cover(view: View) -> Float32:
        shown = points[view.shows(points)]
        places = (view.project(shown[:: len(shown) // _MOST_DOTS + 1])[0] - 0.5) * 2**_SUBPIXEL_BITS
        canvas = np.zeros((view.height, view.width), np.uint8)
        for place in places.round().astype(int).tolist():
            cv2.circle(canvas, place, 24, (255,), cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
        return canvas / np.float32(255)

    return cover
