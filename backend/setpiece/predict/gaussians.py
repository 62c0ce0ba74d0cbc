"""The shape of the Gaussian that covers a pixel."""

from __future__ import annotations

import torch
from torch import Tensor

from ..camera.view import View

STEEPEST = 0.25  # the cosine to the line of sight past which a footprint grows no longer


def _rays(view: View, like: Tensor) -> Tensor:
    return torch.from_numpy(view.rays()).to(like.device).permute(2, 0, 1)[None]


def normals(view: View, disparity: Tensor, slope: Tensor) -> Tensor:
    """(1, 3, h, w) unit normals in camera axes, towards the camera, of the planes with this disparity and slope."""
    rays = _rays(view, slope)
    across, down = slope[:, 0] * view.lens[0], slope[:, 1] * view.lens[1]
    ahead = disparity[:, 0].clamp(min=1e-3) - across * rays[:, 0] - down * rays[:, 1]
    planes = torch.stack([across, down, ahead], 1)
    return planes * -torch.rsqrt(planes.square().sum(1, keepdim=True))


def footprint_stretch(view: View, normal: Tensor) -> Tensor:
    """(1, 1, h, w): the logarithm of each pixel's length over its width, on a surface with this normal."""
    rays = _rays(view, normal).contiguous()
    facing = (rays * normal).sum(1, keepdim=True).abs() * torch.rsqrt(rays.square().sum(1, keepdim=True))
    return -facing.clamp(min=STEEPEST).log()
