"""One photo, the photos that it is matched with, and the planes between which its depth lies.

Depth is handled as disparity: inverse depth, scaled so that a step of one moves a point about a pixel in the other
photos. The network therefore never sees the scene's scale, and a plane is linear in the pixel coordinates.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..camera.view import Picture, View, resize
from ..core.arrays import Float32, Floats, UInt8

FEWEST_PLANES, USUAL_PLANES, MOST_PLANES = 48, 160, 320
WIDEST_STEP = 1.6  # pixels between planes: past it a match can fall between two, so the sweep takes more planes
# Tie points miss plain floors at the feet and plain walls at the back, so the sweep reaches past them.
NEARER, FARTHER = 0.5, 0.4
WIDE_BASELINE = 0.45  # of the depth: from here on, windows that face the camera no longer match a slanted wall


@dataclass(frozen=True)
class Level:
    """A stereo set at one resolution, as the cost kernel takes it."""

    picture: Picture
    grey: Float32  # (h, w) float32, from -0.5 to 0.5
    sources: tuple[Float32, ...]  # each (h', w') float32 likewise
    warps: Float32  # (sources, 3, 4): from (column, row, 1, disparity) to a source's homogeneous pixel
    unit: float  # disparity per inverse depth
    tilt: Float32  # (h, w) float32, the disparity of the first plane to sweep
    planes: int  # how many there are, one apart


class _Sweep(NamedTuple):
    """At the base resolution."""

    unit: float
    first: Floats  # (3,): times a pixel's ray, the first plane's inverse depth there
    planes: int
    step: float  # pixels that a point moves in the sources from one plane to the next


@dataclass(frozen=True)
class Stereo:
    reference: Picture
    sources: tuple[Picture, ...]
    base: View  # the reference at the resolution of the full sweep; 2 divides its sides
    ties: Floats  # (n, 3) world points in front of the reference

    def level(self, zoom: float) -> Level:
        """The set at `zoom` times the base resolution."""
        view = self.base.resized(round(self.base.width * zoom), round(self.base.height * zoom))
        depth, unit = float(np.median(view.project(self.ties)[1])), self.sweep.unit * zoom
        views = [_matched(view, source.view, depth) for source in self.sources]
        sources = [resize(_grey(s.pixels), v.width, v.height) for s, v in zip(self.sources, views, strict=True)]
        warps = (np.array([view.warp_to(other) for other in views]) / [1, 1, 1, unit]).astype(np.float32)
        grey = resize(_grey(self.reference.pixels), view.width, view.height)
        tilt = cv2.transform(view.rays(), self.sweep.first[None] * unit)
        return Level(
            self.reference.seen_as(view), grey, tuple(sources), warps, unit, tilt, round(self.sweep.planes * zoom)
        )

    @cached_property
    def sweep(self) -> _Sweep:
        local = self.ties @ self.base.rotation.T + self.base.world_to_camera[:, 3]
        rays, inverse = local / local[:, 2:], 1 / local[:, 2]
        farthest, typical, nearest = np.quantile(inverse, [0.005, 0.5, 0.995])
        baseline = self._baseline(1 / typical)
        slope = _slope(rays, inverse) if (wide := baseline * typical > WIDE_BASELINE) else np.zeros(3)
        far, near = np.quantile(inverse - rays @ slope, [0.005, 0.995]) + np.array(
            [-FARTHER * farthest, NEARER * nearest]
        )
        pixels = self.base.focal * baseline * (near - far)
        # At least 16 planes span the tie points, however short the baseline.
        planes = np.clip(pixels, 16, np.clip(pixels / WIDEST_STEP, USUAL_PLANES, MOST_PLANES))
        unit, count = planes / (near - far), max(FEWEST_PLANES, 16 * int(np.ceil(planes / 16)))
        first = (near + far - count / unit) / 2
        return _Sweep(unit, slope + np.array([0, 0, first if wide else max(first, 0)]), count, pixels / planes)

    def _baseline(self, depth: float) -> float:
        """The sources' typical distance from the reference, across its lines of sight."""
        sight = self.base.resized(4, 4).lift(np.full((4, 4), depth)).reshape(-1, 3) - self.base.centre
        sight /= np.linalg.norm(sight, axis=1, keepdims=True)
        across = [np.cross(sight, source.view.centre - self.base.centre) for source in self.sources]
        return float(np.sqrt(np.square(across).sum(2).mean()))


def _slope(rays: Floats, inverse_depths: Floats) -> Floats:
    """The tilt of the plane that most tie points lie near, by least absolute deviations."""
    weights = np.ones(len(rays))
    for _ in range(12):
        plane = np.linalg.lstsq(rays * weights[:, None], inverse_depths * weights, rcond=1e-3)[0]
        weights = (np.abs(rays @ plane - inverse_depths) + 0.005 * inverse_depths) ** -0.5
    return plane * [1, 1, 0]


def _grey(pixels: UInt8) -> Float32:
    return cv2.transform(pixels.astype(np.float32), np.array([[0.33, 0.45, 0.22, -127.5]]) / 255)


def _matched(view: View, source: View, depth: float) -> View:
    """`source` at the size at which its pixels are as large on the scene as those of `view`."""
    point = view.centre + view.rotation[2] * depth
    scale = np.clip(view.focal / depth * np.linalg.norm(point - source.centre) / source.focal, 0.02, 1)
    return source.resized(max(4, round(source.width * scale)), max(4, round(source.height * scale)))
