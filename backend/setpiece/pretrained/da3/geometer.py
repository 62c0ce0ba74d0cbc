"""Depth Anything 3 as a Geometer: from pictures and views to the network's numbers, and back."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ...camera.view import View, resize
from ...core.arrays import Float64, UInt8
from ...core.threads import WORKERS, each
from ..interface import Guess
from .backbone import PATCH
from .network import WIDTHS, read_network

Window = tuple[slice, slice]  # the rows and columns of a shrunk picture that the network sees

LONG_SIDE = 504
_NARROWEST_CROP = 280  # as of 16:9. One panorama must not cut every other picture down to a strip
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # ImageNet's
_LEAST_TANGENT = 1e-6  # the network can give a field of view of zero
_SAME_PLACE = 1e-3  # of the farthest camera's distance
_ROUNDING = 1e-10  # of a coordinate
# Memory for each unit of the network's width, from the peaks of square pictures, which are the largest.
_BYTES_PER_PICTURE, _BYTES_PER_THREAD = 60_000, 450_000


class DepthAnything3:
    def __init__(self, name: str, path: Path, device: torch.device) -> None:
        self._network, self._width, self._device = read_network(name, path, device), WIDTHS[name], device

    def bytes_for(self, count: int) -> int:
        weights = sum(tensor.nbytes for tensor in self._network.parameters())
        threads = min(WORKERS, count) if self._device.type == "cpu" else 1
        return weights + self._width * (count * _BYTES_PER_PICTURE + threads * _BYTES_PER_THREAD)

    def predict(
        self, pictures: Sequence[UInt8], known: Sequence[View] | None = None, reference: int | None = None
    ) -> list[Guess]:
        """As `Geometer.predict`. Without known cameras, the frame is about that of picture number `reference`."""
        shrunk = list(each(_shrink, pictures))
        windows = _windows([picture.shape[:2] for picture in shrunk])
        images = [self._image(picture[window]) for picture, window in zip(shrunk, windows, strict=True)]
        told = None
        if known is not None:
            known = [view.resized(*picture.shape[1::-1]) for view, picture in zip(known, shrunk, strict=True)]
            told = torch.from_numpy(_encode(known, windows)).to(self._device, torch.float32)
        cameras, maps = self._network(images, told, reference)
        views = list(map(_decode, cameras.double().numpy(), shrunk, windows))
        scale = 1.0 if known is None else _scale(known, views)
        guesses = []
        for view, window, (log_depth, logit) in zip(known or views, windows, maps, strict=True):
            depth = np.full((view.height, view.width), np.nan, np.float32)
            confidence = np.zeros_like(depth)
            depth[window], confidence[window] = (log_depth.exp() / scale).numpy(), logit.sigmoid().numpy()
            guesses.append(Guess(view, depth, confidence))
        return guesses

    def _image(self, pixels: UInt8) -> torch.Tensor:
        return torch.from_numpy((pixels / np.float32(255) - _MEAN) / _SPREAD).to(self._device).permute(2, 0, 1)


def _shrink(picture: UInt8) -> UInt8:
    """To the long side, and then to whole patches, in the two steps that the makers take."""
    scale = LONG_SIDE / max(picture.shape[:2])
    width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
    size = [max(1, (side + PATCH // 2) // PATCH) * PATCH for side in (width, height)]
    grows = size[0] > width or size[1] > height
    return cv2.resize(resize(picture, width, height), size, interpolation=cv2.INTER_CUBIC if grows else cv2.INTER_AREA)


def _windows(sizes: Sequence[tuple[int, ...]]) -> list[Window]:
    """The model was trained on sets of one size, so it sees the middle that the pictures have in common."""
    rows, columns = (max(min(sides), _NARROWEST_CROP) for sides in zip(*sizes, strict=True))

    def middle(side: int, common: int) -> slice:
        margin = max(0, side - common) // 2
        return slice(margin, side - margin)

    return [(middle(height, rows), middle(width, columns)) for height, width in sizes]


def _half_sides(window: Window) -> Float64:
    return np.array([side.stop - side.start for side in window]) / 2


def _offsets(views: Sequence[View]) -> Float64:
    """Of the centres from the first. All zero for a camera that only turns."""
    centres = np.array([view.centre for view in views])
    offsets = centres - centres[0]
    return offsets * (np.abs(offsets).max() > _ROUNDING * np.abs(centres).max())


def _encode(views: Sequence[View], windows: Sequence[Window]) -> Float64:
    """The cameras as seen from the first, with their median distance from it as the unit."""
    centres = _offsets(views) @ views[0].rotation.T
    distances = np.sort(np.linalg.norm(centres, axis=1))
    median, farthest = distances[(len(views) - 1) // 2], distances[-1]
    unit = median if median > _SAME_PLACE * farthest else farthest or 1.0
    turns = Rotation.from_matrix([views[0].rotation @ view.rotation.T for view in views]).as_quat(canonical=True)
    fields = [
        2 * np.arctan(_half_sides(window) / view.lens[1::-1]) for view, window in zip(views, windows, strict=True)
    ]
    return np.column_stack([centres / unit, turns, fields])


def _decode(camera: Float64, picture: UInt8, window: Window) -> View:
    height, width = picture.shape[:2]
    rotation = Rotation.from_quat(camera[3:7]).as_matrix().T
    fy, fx = _half_sides(window) / np.maximum(np.tan(camera[7:] / 2), _LEAST_TANGENT)
    pose = np.column_stack([rotation, -rotation @ camera[:3]])
    return View(width, height, np.array([fx, fy, width / 2, height / 2]), pose)


def _scale(known: Sequence[View], predicted: Sequence[View]) -> float:
    """Of the similarity that best takes the known centres to the predicted; 1 if the known are all in one place."""
    source, target = _offsets(known), _offsets(predicted)
    if not source.any():
        return 1.0
    source, target = source - source.mean(0), target - target.mean(0)
    covariance = target.T @ source
    strengths = np.linalg.svd(covariance, compute_uv=False) * [1, 1, np.sign(np.linalg.det(covariance))]
    return float(strengths.sum() / np.square(source).sum()) or 1.0
