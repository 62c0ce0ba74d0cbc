"""Lenses, their distortion, and the pinhole views that the dense stages work in."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.polynomial import chebyshev

from ..schema import Lens, Pinhole
from .values import Array

_WORTH_A_KERNEL = 2_000_000  # pixels; a job with smaller pictures gains less than numba takes to start
_NODES = 20  # along each side; enough for a thousandth of a pixel in the inverse of a strong distortion


@dataclass(frozen=True)
class View:
    """A posed pinhole camera."""

    width: int
    height: int
    lens: Array  # (4,) fx, fy, cx, cy
    world_to_camera: Array  # (3, 4)

    @staticmethod
    def of(pinhole: Pinhole, world_to_camera: Array) -> View:
        lens = np.array([pinhole.focal, pinhole.focal, pinhole.cx, pinhole.cy])
        return View(pinhole.width, pinhole.height, lens, np.asarray(world_to_camera, np.float64))

    @property
    def rotation(self) -> Array:
        return self.world_to_camera[:, :3]

    @property
    def centre(self) -> Array:
        return -self.rotation.T @ self.world_to_camera[:, 3]

    @property
    def focal(self) -> float:
        return float(self.lens[:2].mean())

    @property
    def calibration(self) -> Array:
        fx, fy, cx, cy = self.lens
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def projection(self) -> Array:
        """(3, 4), from a world point to its pixel times its depth, and its depth."""
        return self.calibration @ self.world_to_camera

    def resized(self, width: int, height: int) -> View:
        return View(width, height, self.lens * ([width / self.width, height / self.height] * 2), self.world_to_camera)

    def within(self, pixels: float, multiple: int = 1) -> View:
        """The view shrunk to about so many pixels at most, with sides that `multiple` divides."""
        scale = min(1.0, (pixels / (self.width * self.height)) ** 0.5) / multiple
        return self.resized(*(max(1, round(side * scale)) * multiple for side in (self.width, self.height)))

    def rays(self) -> Array:
        """(height, width, 3) float32: each pixel's centre at depth 1, in camera axes."""
        fx, fy, cx, cy = self.lens
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) + 0.5 - cx) / fx
        rays[..., 1] = (np.arange(self.height)[:, None] + 0.5 - cy) / fy
        return rays

    def lift(self, depth: Array) -> Array:
        """(height, width, 3) float32 world points from a (height, width) depth map."""
        to_world = np.column_stack([self.rotation.T, self.centre])
        return cv2.transform(np.multiply(self.rays(), depth[..., None], dtype=np.float32), to_world)

    def project(self, points: Array) -> tuple[Array, Array]:
        """Pixels (..., 2) and depths (...) of world points (..., 3)."""
        scaled = points @ self.projection[:, :3].T + self.projection[:, 3]
        depth = scaled[..., 2]
        return scaled[..., :2] / np.where(depth == 0, 1e-12, depth)[..., None], depth

    def shows(self, points: Array) -> Array:
        """Which of the world points (n, 3) lie in the frame."""
        pixels, depth = self.project(points)
        return (depth > 0) & (pixels > 0).all(1) & (pixels < [self.width, self.height]).all(1)


@dataclass(frozen=True)
class Picture:
    """A view and what it saw."""

    view: View
    pixels: Array  # (height, width, 3) uint8 sRGB

    def seen_as(self, view: View) -> Picture:
        """The same picture at the size of `view`."""
        return Picture(view, resize(self.pixels, view.width, view.height))


def resize(image: Array, width: int, height: int) -> Array:
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if width <= image.shape[1] else cv2.INTER_CUBIC
    )


def to_pixels(lens: Lens, rays: Array) -> Array:
    """(..., 2) pixels of (..., 2) directions at depth 1."""
    return _distorted(lens, rays) * [lens.fx, lens.fy] + [lens.cx, lens.cy]


def to_rays(lens: Lens, pixels: Array) -> Array:
    """The inverse of `to_pixels`."""
    rays = seen = (pixels - [lens.cx, lens.cy]) / [lens.fx, lens.fy]
    for _ in range(100):
        rays = rays + (miss := seen - _distorted(lens, rays))
        if np.abs(miss).max(initial=0) < 1e-9:
            break
    return rays


def at_every_pixel(function: Callable[[Array], Array], width: int, height: int) -> Array:
    """(height, width, n) float32: a smooth function of (..., 2) pixels, from its values at a few Chebyshev points."""
    nodes = chebyshev.chebpts1(_NODES)
    values = function(np.dstack(np.meshgrid((nodes + 1) * width / 2, (nodes + 1) * height / 2)))
    fit = np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1))
    across, down = (chebyshev.chebvander((2 * np.arange(n) + 1) / n - 1, _NODES - 1) @ fit for n in (width, height))
    return (down @ (across @ values).reshape(_NODES, -1)).astype(np.float32).reshape(height, width, -1)


def _distorted(lens: Lens, rays: Array) -> Array:
    x, y = rays[..., 0], rays[..., 1]
    r2 = x * x + y * y
    gain = 1 + r2 * (lens.k1 + r2 * lens.k2) + 2 * (lens.p1 * y + lens.p2 * x)
    return np.stack([x * gain + lens.p2 * r2, y * gain + lens.p1 * r2], axis=-1)


def outermost_pixels(lens: Lens) -> Array:
    """(n, 2) centres of pixels along the frame's four sides."""
    along = np.linspace(0, 1, 33)
    border = np.concatenate([np.column_stack([along, np.full(33, side)]) for side in (0, 1)])
    return np.concatenate([border, border[:, ::-1]]) * [lens.width - 1, lens.height - 1] + 0.5


def plate_camera(lens: Lens, locked: bool = False) -> Pinhole:
    """The pinhole of the lens's size and centre. Unless locked, it zooms in until no pixel is blank."""
    border = outermost_pixels(lens)
    for focal in min(lens.fx, lens.fy) * 1.002 ** np.arange(1 if locked else 500):
        pixels = to_pixels(lens, (border - [lens.cx, lens.cy]) / focal)
        if (pixels >= 0).all() and (pixels <= [lens.width, lens.height]).all():
            break
    return Pinhole(lens.width, lens.height, float(focal), lens.cx, lens.cy)


def undistort(pixels: Array, lens: Lens, pinhole: Pinhole) -> Array:
    """What `pinhole` sees, from a photo of the lens's size."""
    if lens == Lens(pinhole.width, pinhole.height, pinhole.focal, pinhole.focal, pinhole.cx, pinhole.cy):
        return pixels
    return remap(pixels, *_sources(lens, pinhole))


def remap(pixels: Array, whole: Array, fractions: Array) -> Array:
    """With a cubic filter and the border repeated, from OpenCV's fixed-point maps."""
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,) and fractions.size > _WORTH_A_KERNEL:
        from .cubic import remap_rgb

        return remap_rgb(pixels, whole, fractions)
    return cv2.remap(pixels, whole, fractions, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


@functools.lru_cache(1)
def _sources(lens: Lens, pinhole: Pinhole) -> tuple[Array, Array]:
    """Where each of the pinhole's pixels lies in the photo, as `cv2.remap` takes it."""
    calibration, distortion = _opencv(lens)
    to_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # OpenCV has pixel centres at whole numbers
    ideal, size = to_centres @ View.of(pinhole, np.eye(3, 4)).calibration, (pinhole.width, pinhole.height)
    return cv2.initUndistortRectifyMap(to_centres @ calibration, distortion, np.eye(3), ideal, size, cv2.CV_16SC2)


def _opencv(lens: Lens) -> tuple[Array, Array]:
    calibration = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return calibration, np.array([lens.k1, lens.k2, lens.p1, lens.p2], np.float64)
