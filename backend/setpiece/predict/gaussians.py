"""From the network's disparity to depth and a surface normal."""

from __future__ import annotations

import torch
from torch import Tensor

from ..core.camera import View


def normals(view: View, disparity: Tensor, slope: Tensor) -> Tensor:
    """(1, 3, h, w) unit normals in camera axes, towards the camera, of the planes with this disparity and slope."""
    rays = torch.from_numpy(view.rays()).to(slope.device)
    across, down = slope[:, 0] * view.lens[0], slope[:, 1] * view.lens[1]
    ahead = disparity[:, 0].clamp(min=1e-3) - across * rays[..., 0] - down * rays[..., 1]
    planes = torch.stack([across, down, ahead], 1)
    return planes * -torch.rsqrt(planes.square().sum(1, keepdim=True))
