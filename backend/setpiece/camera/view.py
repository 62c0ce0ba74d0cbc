"""The pinhole views that the dense stages work in."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ..core.arrays import Bools, Float32, Float64, Floats, Numbers, UInt8
from ..schema import Pinhole


@dataclass(frozen=True)
class View:
    """A posed pinhole camera."""

    width: int
    height: int
    lens: Float64  # (4,) fx, fy, cx, cy
    world_to_camera: Float64  # (3, 4)

    @staticmethod
    def of(pinhole: Pinhole, world_to_camera: Float64) -> View:
        lens = np.array([pinhole.focal, pinhole.focal, pinhole.cx, pinhole.cy])
        return View(pinhole.width, pinhole.height, lens, np.asarray(world_to_camera, np.float64))

    @property
    def rotation(self) -> Float64:
        return self.world_to_camera[:, :3]

    @property
    def centre(self) -> Float64:
        return -self.rotation.T @ self.world_to_camera[:, 3]

    @property
    def focal(self) -> float:
        return float(self.lens[:2].mean())

    @property
    def calibration(self) -> Float64:
        fx, fy, cx, cy = self.lens
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def projection(self) -> Float64:
        """(3, 4), from a world point to its pixel times its depth, and its depth."""
        return self.calibration @ self.world_to_camera

    def warp_to(self, other: View) -> Float64:
        """(3, 4), from (column, row, 1, inverse depth) to a homogeneous pixel of the other view."""
        homography = other.calibration @ other.rotation @ self.rotation.T @ np.linalg.inv(self.calibration)
        return np.column_stack([homography, other.projection @ np.append(self.centre, 1)])

    def resized(self, width: int, height: int) -> View:
        return View(width, height, self.lens * ([width / self.width, height / self.height] * 2), self.world_to_camera)

    def within(self, pixels: float, multiple: int = 1) -> View:
        """The view shrunk to about so many pixels at most, with sides that `multiple` divides."""
        scale = min(1.0, (pixels / (self.width * self.height)) ** 0.5) / multiple
        return self.resized(*(max(1, round(side * scale)) * multiple for side in (self.width, self.height)))

    def rays(self) -> Float32:
        """(height, width, 3) float32: each pixel's centre at depth 1, in camera axes."""
        fx, fy, cx, cy = self.lens
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) + 0.5 - cx) / fx
        rays[..., 1] = (np.arange(self.height)[:, None] + 0.5 - cy) / fy
        return rays

    def lift(self, depth: Floats) -> Float32:
        """(height, width, 3) float32 world points from a (height, width) depth map."""
        to_world = np.column_stack([self.rotation.T, self.centre])
        return cv2.transform(np.multiply(self.rays(), depth[..., None], dtype=np.float32), to_world)

    def project(self, points: Floats) -> tuple[Float64, Float64]:
        """Pixels (..., 2) and depths (...) of world points (..., 3)."""
        scaled = points @ self.projection[:, :3].T + self.projection[:, 3]
        depth = scaled[..., 2]
        return scaled[..., :2] / np.where(depth == 0, 1e-12, depth)[..., None], depth

    def shows(self, points: Floats) -> Bools:
        """Which of the world points (n, 3) lie in the frame."""
        pixels, depth = self.project(points)
        return (depth > 0) & (pixels > 0).all(1) & (pixels < [self.width, self.height]).all(1)


@dataclass(frozen=True)
class Picture:
    """A view and what it saw."""

    view: View
    pixels: UInt8  # (height, width, 3) uint8 sRGB

    def seen_as(self, view: View) -> Picture:
        """The same picture at the size of `view`."""
        return Picture(view, resize(self.pixels, view.width, view.height))


def centres_of(poses: Float64) -> Float64:
    """(..., 3) of (..., 3, 4) world-to-camera poses."""
    return -np.einsum("...ij,...i->...j", poses[..., :3], poses[..., 3])


def resize(image: Numbers, width: int, height: int) -> Numbers:
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if width <= image.shape[1] else cv2.INTER_CUBIC
    )
