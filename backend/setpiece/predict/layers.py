"""Building blocks of the network. Every tensor is (1, channels, h, w), stored channels last."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.normal_(layer.weight, std=(inputs * size * size) ** -0.5)
    return layer


def head(inputs: int, outputs: int) -> nn.Conv2d:
    """A last layer that starts by saying nothing."""
    layer = nn.Conv2d(inputs, outputs, 1)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def stack(*maps: Tensor) -> Tensor:
    return torch.cat([tensor.permute(0, 2, 3, 1) for tensor in maps], 3).permute(0, 3, 1, 2)


def squash(difference: Tensor) -> Tensor:
    """Keeps a disparity difference of a tenth and one of fifty both within the network's reach."""
    return difference * torch.rsqrt(difference.abs() + 0.1) * 0.7


def slopes(disparity: Tensor) -> Tensor:
    """Central differences along x and y."""
    return torch.cat(torch.gradient(disparity, dim=(3, 2)), 1)


def double(image: Tensor) -> Tensor:
    return functional.interpolate(image, scale_factor=2, mode="bilinear")


class UNet(nn.Module):
    """Halves the resolution from each width to the next, and comes back. `whole` lets it see the entire picture."""

    def __init__(self, *widths: int, whole: bool = False) -> None:
        super().__init__()
        self.whole = head(widths[-1], widths[-1]) if whole else None
        self.down = nn.ModuleList(convolution(fine, coarse, stride=2) for fine, coarse in pairwise(widths))
        self.mix = nn.ModuleList(convolution(coarse, coarse) for coarse in widths[1:])
        self.narrow = nn.ModuleList(convolution(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(convolution(fine, fine) for fine in widths[:-1])

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for down, mix in zip(self.down, self.mix, strict=True):
            skips.append(features)
            features = down(features).relu_()
            features = features + mix(features).relu_()
        if self.whole is not None:
            features = (features + self.whole(features.mean((2, 3), keepdim=True))).relu_()
        for skip, narrow, up in zip(skips[::-1], self.narrow[::-1], self.up[::-1], strict=True):
            features = skip + functional.interpolate(narrow(features), skip.shape[2:], mode="bilinear")
            features = features + up(features).relu_()
        return features
