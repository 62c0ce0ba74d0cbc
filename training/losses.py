"""What the network is asked to get right on one example."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from setpiece.camera.view import Picture, View
from setpiece.core.raster import rasterise
from setpiece.predict.gaussians import footprint_stretch
from setpiece.predict.network import Detail, Estimate, Network
from setpiece.predict.stereo import Level

from .examples import Example
from .render import true_normals
from .scenes import Scene

CROP = 128  # the doubled level trains on a square of this side
RIGHT = 1.0  # a disparity within this of the truth counts as right


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / (where.sum() + 0.1 * where.numel())


def _miss(error: Tensor, knee: float) -> Tensor:
    """Grows slowly, so that an edge is taken to one side and not to the middle."""
    return (error.abs() + knee) ** 0.5 - knee**0.5


def _depth_loss(disparity: Tensor, truth: Tensor, knee: float) -> Tensor:
    error, solid = disparity - truth, truth > 0
    across = _mean(_miss(error.diff(dim=3), knee), solid[..., 1:] & solid[..., :-1])
    down = _mean(_miss(error.diff(dim=2), knee), solid[:, :, 1:] & solid[:, :, :-1])
    return _mean(_miss(error, knee), solid) + 0.5 * (across + down)


def _doubt_loss(estimate: Estimate, truth: Tensor) -> Tensor:
    error = (estimate.disparity.detach() - truth).abs() + 0.03
    return _mean(functional.smooth_l1_loss(estimate.doubt, error.log(), reduction="none"), truth > 0)


def _truth(scene: Scene, level: Level) -> tuple[Tensor, Tensor]:
    """Disparity (0 for the background) and normals."""
    inverse_depth, index = rasterise(scene.vertices, scene.faces, level.picture.view)
    normal = torch.from_numpy(true_normals(scene, level.picture.view, index)).permute(2, 0, 1)
    return torch.from_numpy(inverse_depth * np.float32(level.unit))[None, None], normal[None]


def _detail_loss(detail: Detail, scene: Scene, level: Level) -> Tensor:
    view, device = level.picture.view, detail.disparity.device
    truth, normal = (part.to(device) for part in _truth(scene, level))
    right = ((detail.disparity.detach() - truth).abs() < RIGHT) & (truth > 0)
    turned = (detail.normal - normal).square().sum(1, keepdim=True)
    gaussian = (
        functional.binary_cross_entropy_with_logits(detail.opacity, right.float())
        + _mean((turned + 1e-3).sqrt(), right)
        + 0.5 * _mean((detail.stretch - footprint_stretch(view, normal)).abs(), right)
    )
    return _depth_loss(detail.disparity, truth, 0.1) + 0.15 * (_doubt_loss(detail, truth) + gaussian)


def _cropped(level: Level, left: int, top: int) -> Level:
    window, view = np.s_[top : top + CROP, left : left + CROP], level.picture.view
    warps = level.warps.copy()
    warps[:, :, 2] += left * warps[:, :, 0] + top * warps[:, :, 1]
    view = View(CROP, CROP, view.lens - [0, 0, left, top], view.world_to_camera)
    picture = Picture(view, level.picture.pixels[window])
    return replace(level, picture=picture, grey=np.ascontiguousarray(level.grey[window]), warps=warps)


def losses(network: Network, example: Example, rng: Generator) -> Tensor:
    """The losses of the completion, of the base level and of the doubled level."""
    half, base, doubled = (example.stereo.level(zoom) for zoom in (0.5, 1, 2))
    swept, first, coarse = network.completion(half, base)
    truth = _truth(example.scene, half)[0].to(swept.device)
    completion = 0.5 * _depth_loss(first, truth, 0.05) + _depth_loss(coarse.disparity, truth, 0.05)
    background = functional.binary_cross_entropy_with_logits(coarse.background, (truth == 0).float())
    completion = completion + 0.15 * _doubt_loss(coarse, truth) + 0.5 * background

    detail = network.refinement(base, coarse, swept)
    top, left = (int(rng.integers(side - CROP // 2 + 1)) for side in base.grey.shape)
    *parts, swept = (
        part[:, :, top : top + CROP // 2, left : left + CROP // 2]
        for part in (detail.disparity, detail.doubt, detail.background, swept)
    )
    crop = _cropped(doubled, 2 * left, 2 * top)
    finer = network.refinement(crop, Estimate(*parts), swept)
    return torch.stack(
        [completion, _detail_loss(detail, example.scene, base), _detail_loss(finer, example.scene, crop)]
    )
