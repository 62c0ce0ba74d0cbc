"""The bundled network. docs/network.md explains its design."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ..core.arrays import Float32, Floats, Numbers
from . import WEIGHTS, semiglobal
from .costs import match, window_moments
from .gaussians import footprint_stretch, normals
from .layers import UNet, convolution, double, head, slopes, squash, stack
from .stereo import Level, Stereo
from .thin_plate import STENCILS, fit_plate

OFFSETS = np.array([-2, -0.8, 0, 0.8, 2], np.float32)  # the disparities tried around the coarser estimate
_LOOKS = 4  # colour and texture
_SWEEP = semiglobal.CUES + 3

Sweep = tuple[Float32, Float32]  # as `semiglobal.sweep` gives it


@dataclass(frozen=True)
class Estimate:
    """What is known of each pixel at one resolution. Each is (1, 1, h, w) but the normal, which has three channels."""

    disparity: Tensor
    doubt: Tensor  # the logarithm of the disparity's likely error
    background: Tensor  # the logit that the pixel shows sky or an empty backdrop


@dataclass(frozen=True)
class Detail(Estimate):
    opacity: Tensor  # the logit that the disparity is right
    normal: Tensor  # in camera axes
    stretch: Tensor  # the logarithm of the pixel's length on the surface over its width


def _tensor(image: Numbers, like: nn.Module) -> Tensor:
    """From (h, w) or (h, w, channels)."""
    return torch.from_numpy(np.atleast_3d(image))[None].permute(0, 3, 1, 2).to(next(like.parameters()).device)


def _looks(level: Level) -> Float32:
    colour = np.sqrt(level.picture.pixels.astype(np.float32)) * 0.3 - 3
    return np.dstack([colour, np.log(window_moments(level.grey)[1]) * 0.4 + 3])


class Completion(nn.Module):
    """From two full sweeps, a whole surface at half the base resolution."""

    WIDTH = 32
    _CANDIDATES = 5  # four pixels of the finer sweep and one of the coarser
    _CONTROLS = _CANDIDATES + 1 + len(STENCILS)

    def __init__(self) -> None:
        super().__init__()
        self.read_fine = convolution(_SWEEP + _LOOKS + 1, self.WIDTH, 2, 2)
        self.read_coarse = convolution(_SWEEP, self.WIDTH, 1)
        self.body = UNet(
            self.WIDTH, 48, 64, 96, 96, whole=True
        )  # black is a door in a room, and background around an object
        self.first = head(self.WIDTH, self._CONTROLS)
        self.read_fit = convolution(self.WIDTH + self._CANDIDATES + 4, 24, 1)
        self.review = UNet(24, 32, 48)
        self.second = head(24, self._CONTROLS + 2)

    def _cues(self, sweep: Sweep) -> tuple[Tensor, Tensor]:
        disparity, cues = (_tensor(part, self) for part in sweep)
        around = functional.avg_pool2d(disparity, 7, 1, 3, count_include_pad=False)
        return disparity, stack(cues, squash(slopes(disparity)), squash(disparity - around))

    def _fit(self, candidates: Tensor, controls: Tensor) -> Tensor:
        trusts, shift, stiffness = controls[0].float().split([self._CANDIDATES, 1, len(STENCILS)])
        # The bounds keep the system well within double precision. Slopes start nearly free, and bending does not.
        trusts = (12 * torch.tanh(trusts / 4) - 3).exp()
        stiffness = (8 * torch.tanh(stiffness / 3) + stiffness.new_tensor([0, 0, 0, -4, -4])[:, None, None]).exp()
        trust = trusts.sum(0)
        return fit_plate((trusts * candidates[0]).sum(0) / trust + 0.2 * shift[0], trust, stiffness)[None, None]

    def forward(self, half: Level, base: Level) -> tuple[Tensor, Tensor, Estimate]:
        """The base sweep's disparity, the first plate, and the plate fitted again in view of the first."""
        return self.complete(semiglobal.sweep(half), semiglobal.sweep(base), base)

    def complete(self, half_sweep: Sweep, base_sweep: Sweep, base: Level) -> tuple[Tensor, Tensor, Estimate]:
        """The same from sweeps already made, which training uses many times."""
        (coarse, coarse_cues), (fine, fine_cues) = self._cues(half_sweep), self._cues(base_sweep)
        features = self.read_fine(stack(fine_cues, _tensor(_looks(base), self), squash(fine / 2 - double(coarse))))
        features = self.body((features + self.read_coarse(coarse_cues)).relu_())
        candidates = torch.cat([functional.pixel_unshuffle(fine / 2, 2), coarse], 1)
        controls = self.first(features)
        first = self._fit(candidates, controls)
        slope = slopes(first.detach())
        bend = slope - functional.avg_pool2d(slope, 5, 1, 2, count_include_pad=False)
        fit = stack(features, squash(candidates - first.detach()), squash(slope), squash(4 * bend))
        answer = self.second(self.review(self.read_fit(fit).relu_())).float()  # training convolves in bfloat16
        change, doubt, background = answer.split([self._CONTROLS, 1, 1], 1)
        return fine, first, Estimate(self._fit(candidates, controls + change), doubt, background)


class Refinement(nn.Module):
    """Doubles the resolution of an estimate. One set of weights serves every level."""

    _RIVALS = 3  # the nearest and the farthest surface around, for edges; the full sweep's, for thin parts

    def __init__(self) -> None:
        super().__init__()
        self.read = convolution(2 * len(OFFSETS) + 3 * self._RIVALS + _LOOKS + 4, 16, 1)
        self.body = UNet(16, 32, 48, 64)
        self.answer = head(16, self._RIVALS + 7)

    def _costs(self, level: Level, surfaces: Tensor, offsets: Floats) -> Tensor:
        costs = torch.from_numpy(match(level, surfaces[0].cpu().numpy(), offsets)).to(surfaces.device)
        return costs.flatten(0, 1)[None] / 64 - 2

    def forward(self, level: Level, coarser: Estimate, swept: Tensor) -> Detail:
        before = 2 * coarser.disparity.detach()
        prior, doubt, background = double(before), double(coarser.doubt.detach()), double(coarser.background.detach())
        nearest, farthest = (sign * double(functional.max_pool2d(sign * before, 5, 1, 2)) for sign in (1, -1))
        zoom = prior.shape[3] / swept.shape[3]
        rivals = torch.cat([nearest, farthest, functional.interpolate(zoom * swept, prior.shape[2:])], 1)
        costs = self._costs(level, prior, OFFSETS), self._costs(level, rivals, np.zeros(1))
        gaps, slope = rivals - prior, slopes(prior)
        cues = stack(*costs, squash(gaps), _tensor(_looks(level), self), squash(slope), doubt, background.sigmoid())
        answer = self.answer(self.body(self.read(cues).relu_())).float().contiguous()
        votes, shift, more_doubt, opacity, stretch, tilt, keep = answer.split([self._RIVALS, 1, 1, 1, 1, 2, 1], 1)
        shares = torch.cat([2 * votes - 3, torch.zeros_like(shift)], 1).softmax(1)[:, :-1]
        disparity = prior + (shares * gaps).sum(1, keepdim=True) + 0.5 * shift
        slope = (2 + 2 * keep).sigmoid() * slopes(disparity.detach()) + 0.1 * tilt
        normal = normals(level.picture.view, disparity.detach(), slope)
        stretch = footprint_stretch(level.picture.view, normal.detach()) + 0.2 * stretch
        return Detail(disparity, doubt + more_doubt, background, opacity - doubt, normal, stretch)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.completion, self.refinement = Completion(), Refinement()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @staticmethod
    def load(path: Path = WEIGHTS) -> Network:
        network = Network()
        network.load_state_dict(load_file(path))
        return network.eval().requires_grad_(False)

    def forward(self, stereo: Stereo, doublings: int) -> tuple[Level, Detail]:
        """The estimate at the base resolution, doubled so many times."""
        level = stereo.level(1)
        swept, _, coarse = self.completion(stereo.level(0.5), level)
        detail = self.refinement(level, coarse, swept)
        for step in range(1, doublings + 1):
            level = stereo.level(2**step)
            detail = self.refinement(level, detail, swept)
        return level, detail
