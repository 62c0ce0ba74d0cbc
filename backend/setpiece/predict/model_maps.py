"""A model's depth as an ordinary depth map, alone or laid into the bundled network's."""

from __future__ import annotations

import cv2
import numpy as np

from ..camera.maps import DepthMap
from ..camera.view import View, resize
from ..core.arrays import Bools, Floats
from .agreement import SURE
from .depth_maps import GRAZING
from .gaussians import STEEPEST

UNSURE, LOST = 0.01, 0.025  # the bundled network's errors between which the model takes over

_EDGE = 0.04  # of the depth, between neighbouring pixels of the model's
_FAR = 2.0  # times the median depth, beyond which what the model is unsure of is sky
_SEAM = 0.02  # of the width, over which the model's depth is bent to meet sure depth
_SEAM_STEP = 0.05  # the largest step that is a seam, and not an edge
_SKETCH_SHRINK = 4


def modelled(plate: int, view: View, depth: Floats, sure: Bools, error: float) -> DepthMap:
    """At the size of `view`. Pixels that hang between two surfaces are not trusted, which cuts the mesh there."""
    middle, size = np.median(depth[sure]), (view.width, view.height)
    sky = cv2.morphologyEx((~sure & (depth > _FAR * middle)).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    inverse = (1 / np.where(depth > 0, depth, middle)).astype(np.float32)
    own = view.resized(*inverse.shape[::-1])
    # Inverse depth is linear on a plane, so it has one slope there and bends only at an edge.
    padded = np.pad(inverse, 1, "reflect", reflect_type="odd")
    across, down = (np.gradient(padded, axis=axis)[1:-1, 1:-1] for axis in (1, 0))
    bent = np.maximum(*(np.abs(cv2.Sobel(padded, -1, *order, ksize=1))[1:-1, 1:-1] for order in ((2, 0), (0, 2))))
    rays = own.rays()
    across, down = across * np.float32(own.lens[0]), down * np.float32(own.lens[1])
    planes = np.dstack([across, down, inverse - across * rays[..., 0] - down * rays[..., 1]])
    normal = -planes / np.linalg.norm(planes, axis=2, keepdims=True)
    facing = -np.einsum("yxk,yxk->yx", normal, rays)
    solid = sure & (facing > GRAZING) & (bent < _EDGE * inverse)
    stretch = 32 * (np.linalg.norm(rays, axis=2) / facing.clip(1e-3)).clip(1, 1 / STEEPEST)
    depth = 1 / cv2.resize(inverse, size)
    return DepthMap(
        plate,
        view,
        depth=depth,
        error=np.full_like(depth, error),
        opacity=np.full(depth.shape, 255, np.uint8),
        normal=(cv2.resize(normal, size) * 127).round().astype(np.int8),
        stretch=cv2.resize(stretch, size).astype(np.uint8),
        background=cv2.resize(sky * np.uint8(255), size) > 127,
        trusted=cv2.resize(solid * np.uint8(255), size) > 191,
    )


def filled(bundled: DepthMap, model: DepthMap, backed: Bools) -> DepthMap:
    """The model's depth where the network's is unsure. Its background gives way only where others back the model."""
    share = np.where(bundled.trusted, ((bundled.error - UNSURE) / (LOST - UNSURE)).clip(0, 1), np.float32(1))
    share *= model.trusted & (~bundled.background | backed)
    gap = np.log(bundled.depth / model.depth)
    share = np.where(np.abs(gap) < _SEAM_STEP, share, share.round())  # two surfaces have no mean
    meets = bundled.trusted & (bundled.error < SURE) & model.trusted & (np.abs(gap) < _SEAM_STEP)
    seam = _spread(gap * meets) / (_spread(meets.astype(np.float32)) + 0.05)
    taken = share > 0.5
    return DepthMap(
        bundled.plate,
        bundled.view,
        depth=bundled.depth * np.exp(share * (seam - gap)),
        error=bundled.error + share * (model.error - bundled.error),
        opacity=np.where(taken, model.opacity, bundled.opacity),
        normal=np.where(taken[..., None], model.normal, bundled.normal),
        stretch=np.where(taken, model.stretch, bundled.stretch),
        background=bundled.background & ~taken,
        trusted=bundled.trusted | taken,
    )


def _spread(image: Floats) -> Floats:
    height, width = image.shape
    small = resize(image, max(1, width // _SKETCH_SHRINK), max(1, height // _SKETCH_SHRINK))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), _SEAM * max(small.shape)), (width, height))
