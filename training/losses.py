"""What the network is asked to get right on one example."""

from __future__ import annotations

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from setpiece.predict.gaussians import footprint_stretch, normals
from setpiece.predict.layers import slopes
from setpiece.predict.network import Detail, Estimate, Network

from .lessons import Lesson, Sheet

CROP = 112  # the refinement trains on squares of this side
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


def _turn(normal: Tensor, truth: Tensor) -> Tensor:
    """About the angle between them."""
    return ((normal - truth).square().sum(1, keepdim=True) + 1e-3).sqrt()


def _detail_loss(detail: Detail, sheet: Sheet) -> Tensor:
    view, device = sheet.level.picture.view, detail.disparity.device
    truth = torch.from_numpy(sheet.disparity)[None, None].to(device)
    normal = torch.from_numpy(sheet.normal).to(device, torch.float32).permute(2, 0, 1)[None].contiguous()
    right = ((detail.disparity.detach() - truth).abs() < RIGHT) & (truth > 0)
    gaussian = functional.binary_cross_entropy_with_logits(detail.opacity, right.float())
    gaussian = gaussian + 0.5 * _mean((detail.stretch - footprint_stretch(view, normal)).abs(), right)
    # A mesh takes its shape from the depth, so the depth's own normals count as well as the predicted ones.
    shape = _turn(normals(view, truth, slopes(detail.disparity)), normals(view, truth, slopes(truth)))
    turned = _mean(0.4 * _turn(detail.normal, normal) + 0.25 * shape, right)
    return _depth_loss(detail.disparity, truth, 0.1) + turned + 0.15 * (_doubt_loss(detail, truth) + gaussian)


def _corner(rng: Generator, sheet: Sheet) -> tuple[int, int]:
    """Where to crop, in pixels of the coarser level: mostly around a place where the surface turns."""
    normal = sheet.normal[::4, ::4].astype(np.float32)
    turns = np.abs(normal[1:, 1:] - normal[:-1, :-1]).sum(2).clip(0, 0.5).astype(np.float64) + 0.02
    middle = 2 * np.array(np.unravel_index(rng.choice(turns.size, p=turns.ravel() / turns.sum()), turns.shape))
    top, left = (middle - CROP // 4).clip(0, (np.array(sheet.disparity.shape) - CROP) // 2)
    return int(left), int(top)


def _square(image: Tensor, left: int, top: int, side: int) -> Tensor:
    return image[:, :, top : top + side, left : left + side]


def _half_crop(estimate: Estimate, left: int, top: int) -> Estimate:
    parts = estimate.disparity, estimate.doubt, estimate.background
    return Estimate(*(_square(part, left, top, CROP // 2) for part in parts))


def losses(network: Network, lesson: Lesson, rng: Generator) -> Tensor:
    """The losses of the completion, of the base level and of the doubled level."""
    swept, first, coarse = network.completion.complete(*lesson.sweeps, lesson.base.level)
    truth = torch.from_numpy(lesson.half)[None, None].to(swept.device)
    completion = 0.5 * _depth_loss(first, truth, 0.05) + _depth_loss(coarse.disparity, truth, 0.05)
    background = functional.binary_cross_entropy_with_logits(coarse.background, (truth == 0).float())
    completion = completion + 0.15 * _doubt_loss(coarse, truth) + 0.5 * background

    left, top = _corner(rng, lesson.base)
    base, swept = lesson.base.cropped(2 * left, 2 * top, CROP), _square(swept, 2 * left, 2 * top, CROP)
    detail = network.refinement(base.level, _half_crop(coarse, left, top), swept)

    doubled = lesson.doubled.cropped(4 * left, 4 * top, 2 * CROP)
    left, top = _corner(rng, doubled)
    doubled = doubled.cropped(2 * left, 2 * top, CROP)
    finer = network.refinement(doubled.level, _half_crop(detail, left, top), _square(swept, left, top, CROP // 2))
    return torch.stack([completion, _detail_loss(detail, base), _detail_loss(finer, doubled)])
