"""A photo at three sizes, each with the spots that are worth looking for in other photos.

A bare room has few corners, so edges count too. Colour is kept, because it tells one edge from another.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ...camera.view import resize
from ...core.arrays import Bools, Float32, Float64, Int64
from ...ingest.photos import read_pixels
from ...pretrained.corrections import depth_at
from .cameras import DepthCameras

FINE, MIDDLE, COARSE = range(3)
RADIUS = 5  # of a patch
SIDE = 2 * RADIUS + 1

_COARSE_SIDE = 160
_CELLS = (36, 28, 22)  # along the long side, with a spot in each at most
_BLUR = 0.7
_STEP = 0.08  # of the depth, between two surfaces
_FAINTEST = 0.25  # squared 8-bit levels a pixel, summed over the colours; less is noise
_EDGE_WORTH = 0.03  # against a corner of the same contrast


@dataclass(frozen=True)
class Layer:
    pixels: Float32  # (h, w, 3) float32
    zoom: Float64  # (2,) its pixels in a working pixel
    contrast: Float32  # (h, w) the root of the colours' summed variances in the patch around each pixel
    spots: Float64  # (n, 2) working pixels
    surface: Float64  # (n, 3) as `DepthCameras.surface`
    whole: Bools  # (n,) bool: its patch lies on one surface, and so looks alike from elsewhere


def read_layers(recon: DepthCameras, camera: int) -> tuple[Layer, ...]:
    size = recon.sizes[camera]
    pixels = read_pixels(recon.photos[camera], round(size.max())).astype(np.float32)
    layers = []
    for cells, shrink in zip(_CELLS, np.geomspace(1, min(1, _COARSE_SIDE / size.max()), 3), strict=True):
        sides = np.maximum((size * shrink).round().astype(int), 2 * SIDE)
        image = cv2.GaussianBlur(resize(pixels, *sides), (0, 0), _BLUR)
        spots = (_spots(image, max(3, sides.max() // cells)) + 0.5) * size / sides
        surface = recon.surface(camera, spots)
        known = np.isfinite(surface).all(axis=1)
        spots, surface, contrast = spots[known], surface[known], np.sqrt(_covariance(image, image).clip(0))
        whole = _is_whole(recon, camera, spots, surface, RADIUS / shrink)
        layers.append(Layer(image, sides / size, contrast, spots, surface, whole))
    return tuple(layers)


def _is_whole(recon: DepthCameras, camera: int, spots: Float64, surface: Float64, reach: float) -> Bools:
    steps = 0.7 * reach * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    around = depth_at(recon.depths[camera], (spots[:, None] + steps).reshape(-1, 2) / recon.sizes[camera])
    return (np.abs(around.reshape(-1, 4) - surface[:, :1] - surface[:, 1:] @ steps.T) < _STEP).all(axis=1)


def _covariance(first: Float32, second: Float32, side: int = SIDE) -> Float32:
    """(h, w) over the square around each pixel, summed over the colours."""
    product, one, other = (cv2.blur(image, (side, side)) for image in (cv2.multiply(first, second), first, second))
    return cv2.transform(product - one * other, np.ones((1, 3)))


def _spots(image: Float32, cell: int) -> Int64:
    """(n, 2) the best pixel of each cell. A gradient counts by how it varies, since an even ramp fits anywhere."""
    across, down = (cv2.Sobel(image, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (
        cv2.GaussianBlur(_covariance(one, other, RADIUS), (0, 0), 1.5)
        for one, other in ((across, across), (across, down), (down, down))
    )
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    worth = np.where(mean + spread > _FAINTEST, mean - spread + _EDGE_WORTH * (mean + spread), 0)
    steep = cv2.transform(across * across + down * down, np.ones((1, 3)))
    on_edge = steep > 0.6 * cv2.dilate(steep, np.ones((3, 3), np.uint8))
    crest = cv2.dilate(worth, np.ones((3, 3), np.uint8))
    margin = RADIUS + 2
    peaks = np.where((worth > 0.7 * crest) & on_edge, worth, 0)  # not the flank of a better spot
    inner = peaks[margin:-margin, margin:-margin]
    inner = np.pad(inner, [(0, -side % cell) for side in inner.shape])
    cells = inner.reshape(len(inner) // cell, cell, -1, cell).swapaxes(1, 2)
    cells = cells.reshape(*cells.shape[:2], -1)
    rows, columns = np.nonzero(cells.max(axis=2) > 0)
    best = cells[rows, columns].argmax(axis=1)
    return np.column_stack([columns * cell + best % cell, rows * cell + best // cell]) + margin
