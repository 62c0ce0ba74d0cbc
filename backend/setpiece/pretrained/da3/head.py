"""From one photo's tokens at four depths of the backbone to its depth map: a dense prediction transformer's head."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .backbone import PATCH, Grid

Shapes = dict[str, tuple[int, ...]]

_LAST_FEATURES, _RAY_OUTPUTS = 32, 7
_WAVE_BASE, _WAVE_HEIGHT = 100.0, 0.1


def _conv(inputs: int, outputs: int, stride: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1, bias=bias)


def _stretch(x: Tensor, size: Sequence[int]) -> Tensor:
    return nn.functional.interpolate(x, tuple(size), mode="bilinear", align_corners=True)


class ResidualUnit(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _conv(features, features), _conv(features, features)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x.relu()).relu_()).add_(x)


class Fusion(nn.Module):
    def __init__(self, features: int, coarsest: bool) -> None:
        super().__init__()
        if not coarsest:
            self.resConfUnit1 = ResidualUnit(features)
        self.resConfUnit2 = ResidualUnit(features)
        self.out_conv = nn.Conv2d(features, features, 1)

    def forward(self, level: Tensor, coarser: Tensor | None, size: Sequence[int]) -> Tensor:
        x = level if coarser is None else self.resConfUnit1(level).add_(coarser)
        return _stretch(self.out_conv(self.resConfUnit2(x)), size)  # the two commute, and this way is cheaper


class Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = features = width // 6
        sizes = [width // 8, width // 4, width // 2, width]
        self.norm = nn.LayerNorm(2 * width)
        self.projects = nn.ModuleList(nn.Conv2d(2 * width, size, 1) for size in sizes)
        enlarging = [nn.ConvTranspose2d(size, size, times, times) for size, times in ((sizes[0], 4), (sizes[1], 2))]
        self.resize_layers = nn.ModuleList([*enlarging, nn.Identity(), _conv(width, width, stride=2)])
        self.scratch = nn.ModuleDict()
        for number, size in enumerate(sizes, 1):
            self.scratch[f"layer{number}_rn"] = _conv(size, features, bias=False)
            self.scratch[f"refinenet{number}"] = Fusion(features, coarsest=number == len(sizes))
        self.scratch["output_conv1"] = _conv(features, features // 2)
        self.scratch["output_conv2"] = nn.Sequential(
            _conv(features // 2, _LAST_FEATURES), nn.ReLU(inplace=True), nn.Conv2d(_LAST_FEATURES, 2, 1)
        )

    def condense(self, level: int, patches: Tensor, grid: Grid) -> Tensor:
        """(1, channels, rows, columns) from (patches, 2 * width): all that need be kept of a level."""
        x = self.norm(patches).view(1, *grid, -1).permute(0, 3, 1, 2)
        return _add_waves(self.projects[level](x))

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        """(2, h, w): the logarithm of depth, and the logit of confidence."""
        rows, columns = levels[0].shape[2:]
        x = None
        for number, times in ((4, 1), (3, 2), (2, 4), (1, 8)):
            level = self.scratch[f"layer{number}_rn"](self.resize_layers[number - 1](levels[number - 1]))
            x = self.scratch[f"refinenet{number}"](level, x, (rows * times, columns * times))
        x = _stretch(self.scratch["output_conv1"](x), (rows * PATCH, columns * PATCH))
        return self.scratch["output_conv2"](_add_waves(x))[0]

    def ray_branch(self) -> Shapes:
        """The tensors that the files hold for predicting rays. The camera head does that job, so they are not read."""
        whole, half = self.features, self.features // 2
        layers: dict[str, nn.Module] = {"output_conv2_aux.0.2": nn.LayerNorm(_LAST_FEATURES)}
        for level in range(len(self.projects)):
            layers[f"refinenet{level + 1}_aux"] = self.scratch[f"refinenet{level + 1}"]
            for step in range(5):
                layers[f"output_conv1_aux.{level}.{step}"] = _conv(half, whole) if step % 2 else _conv(whole, half)
            layers[f"output_conv2_aux.{level}.0"] = _conv(half, _LAST_FEATURES)
            layers[f"output_conv2_aux.{level}.5"] = nn.Conv2d(_LAST_FEATURES, _RAY_OUTPUTS, 1)
        return {
            name: tuple(tensor.shape)
            for prefix, layer in layers.items()
            for name, tensor in layer.named_parameters(f"scratch.{prefix}")
        }


def _add_waves(x: Tensor) -> Tensor:
    """In place: sines and cosines of the column go to the first half of the channels, of the row to the second."""
    _, channels, rows, columns = x.shape
    pace = _WAVE_BASE ** -(torch.arange(channels // 4).to(x) / (channels // 4))

    def waves(count: int) -> Tensor:
        angles = (2 * torch.arange(count).to(x)[:, None] + 1 - count) / math.hypot(rows, columns) * pace
        return torch.cat([angles.sin(), angles.cos()], 1) * _WAVE_HEIGHT

    pixels = x[0].permute(1, 2, 0)
    pixels[..., : channels // 2] += waves(columns)
    pixels[..., channels // 2 :] += waves(rows)[:, None]
    return x
