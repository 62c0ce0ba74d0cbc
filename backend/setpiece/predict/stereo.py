"""One photo, the photos that it is matched with, and the planes between which its depth lies.

Depth is handled as disparity: inverse depth, scaled so that a step of one moves a point about a pixel in the other
photos. The network therefore never sees the scene's scale, and a plane is linear in the pixel coordinates.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ..core.camera import Picture, View, resize
from ..core.values import Array

FEWEST_PLANES, MOST_PLANES = 48, 160
# Tie points miss plain floors at the feet and plain walls at the back, so the sweep reaches past them.
NEARER, FARTHER = 1.5, 0.6


@dataclass(frozen=True)
class Level:
    """A stereo set at one resolution, as the cost kernel takes it."""

    picture: Picture
    grey: Array  # (h, w) float32, from -0.5 to 0.5
    sources: tuple[Array, ...]  # each (h', w') float32 likewise
    warps: Array  # (sources, 3, 4): from (column, row, 1, disparity) to a source's homogeneous pixel
    unit: float  # disparity per inverse depth
    planes: Array  # (planes,) the disparities to sweep, one apart


@dataclass(frozen=True)
class Stereo:
    reference: Picture
    sources: tuple[Picture, ...]
    base: View  # the reference at the resolution of the full sweep; 2 divides its sides
    inverse_depths: Array  # (n,) of tie points in front of the reference

    def level(self, zoom: float) -> Level:
        """The set at `zoom` times the base resolution."""
        view = self.base.resized(round(self.base.width * zoom), round(self.base.height * zoom))
        picture = self.reference.seen_as(view)
        far, typical, near = np.quantile(self.inverse_depths, [0.005, 0.5, 0.995])
        unit, first, count = self._sweep(far * FARTHER, typical, near * NEARER)
        views = [_matched(view, source.view, 1 / typical) for source in self.sources]
        sources = [resize(_grey(s.pixels), v.width, v.height) for s, v in zip(self.sources, views, strict=True)]
        warps = np.array([_warp(view, other) for other in views]) / [1, 1, 1, unit * zoom]
        planes = first * zoom + np.arange(round(count * zoom))
        grey = resize(_grey(self.reference.pixels), view.width, view.height)
        return Level(picture, grey, tuple(sources), warps.astype(np.float32), unit * zoom, planes.astype(np.float32))

    def _sweep(self, far: float, typical: float, near: float) -> tuple[float, float, int]:
        """At the base resolution: disparity per inverse depth, the first plane, and the number of planes."""
        grid = self.base.resized(4, 4)
        points = grid.lift(np.full((4, 4), 1 / typical)).reshape(-1, 3)
        sight = points - self.base.centre
        sight /= np.linalg.norm(sight, axis=1, keepdims=True)
        across = [np.cross(sight, source.view.centre - self.base.centre) for source in self.sources]
        parallax = self.base.focal * float(np.sqrt(np.square(across).sum(2).mean()))
        # At least 16 planes span the tie points, however short the baseline.
        unit = float(np.clip(parallax, 16 / (near - far), MOST_PLANES / (near - far)))
        count = max(FEWEST_PLANES, 16 * int(np.ceil((near - far) * unit / 16 - 1e-6)))
        return unit, max(0.0, ((near + far) * unit - count) / 2), count


def _grey(pixels: Array) -> Array:
    return cv2.transform(pixels.astype(np.float32), np.array([[0.33, 0.45, 0.22, -127.5]]) / 255)


def _matched(view: View, source: View, depth: float) -> View:
    """`source` at the size at which its pixels are as large on the scene as those of `view`."""
    point = view.centre + view.rotation[2] * depth
    scale = np.clip(view.focal / depth * np.linalg.norm(point - source.centre) / source.focal, 0.02, 1)
    return source.resized(max(4, round(source.width * scale)), max(4, round(source.height * scale)))


def _warp(view: View, source: View) -> Array:
    homography = source.calibration @ source.rotation @ view.rotation.T @ np.linalg.inv(view.calibration)
    return np.column_stack([homography, source.projection @ np.append(view.centre, 1)])
