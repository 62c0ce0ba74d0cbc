"""What the dense stages work from: plates on disk, and what the network made of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..core import store
from ..core.arrays import Bools, Float32, Int8, UInt8
from ..core.paged import PagedList
from ..schema import Camera
from .view import Picture, View, resize

UNKNOWN = 1000.0  # the error of a pixel that has no depth at all


@dataclass(frozen=True)
class Plate:
    """An upright, undistorted photo at its full size."""

    view: View
    path: Path

    @staticmethod
    def of(camera: Camera, folder: Path) -> Plate:
        return Plate(View.of(camera.pinhole, np.array(camera.world_to_camera)), folder / camera.plate)

    @property
    def mask(self) -> Path:
        """An 8-bit picture of any size that is black where the photo is to be ignored. Most plates have none."""
        return self.path.parent.with_name("masks") / f"{self.path.stem}.png"

    def ignored(self, view: View) -> Bools:
        """(h, w) bool, at the size of `view`."""
        if not self.mask.exists():
            return np.zeros((view.height, view.width), np.bool_)
        with Image.open(self.mask) as file:
            return resize(np.asarray(file), view.width, view.height) < 250

    def read(self, view: View) -> Picture:
        """The picture at the size of `view`."""
        with Image.open(self.path) as file:
            # JPEG decodes faster at a half, a quarter or an eighth. Only whole pixels keep the frame where it is.
            whole = math.gcd(*file.size, 8)
            shrink = max((n for n in (2, 4, 8) if n <= min(whole, file.width / view.width)), default=1)
            file.draft(None, (file.width // shrink, file.height // shrink))
            return Picture(self.view, np.asarray(file)).seen_as(view)


@dataclass(frozen=True)
class DepthMap:
    """One plate's pixels as Gaussians. Every array has the size of `view`."""

    plate: int
    view: View
    depth: Float32  # float32 along the camera's axis
    error: Float32  # float32, the depth's likely error over the depth
    opacity: UInt8  # uint8, 255 times the chance that the depth is right to a pixel
    normal: Int8  # (h, w, 3) int8, 127 times the unit normal in camera axes
    stretch: UInt8  # uint8, 32 times the Gaussian's length over the pixel's width
    background: Bools  # bool: sky, an empty backdrop, or too far to tell
    trusted: Bools  # bool: fit to build on

    def without(self, ignored: Bools) -> DepthMap:
        """These (h, w) pixels then say nothing: neither that there is a surface nor that there is none."""
        if not ignored.any():
            return self
        error, kept = np.where(ignored, np.float32(UNKNOWN), self.error), ~ignored
        return replace(
            self,
            error=error,
            opacity=self.opacity * kept,
            background=self.background & kept,
            trusted=self.trusted & kept,
        )


def save_maps(maps: Sequence[DepthMap], folder: Path) -> None:
    for number, depth_map in enumerate(maps):
        store.save(depth_map, folder / f"map_{number:05}.npz")


def load_maps(folder: Path) -> Sequence[DepthMap]:
    return PagedList(store.load(DepthMap, path) for path in sorted(folder.glob("map_*.npz")))
