"""The one differentiable function that draws splats: our kernels on the CPU, gsplat on CUDA."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..camera.view import View
from ..core.threads import spread
from ..core.values import Array, Splats
from . import projection, tiles

NEAR = 1e-4


class Gaussians(NamedTuple):
    """float32 tensors on one device."""

    positions: Tensor  # (n, 3)
    scales: Tensor  # (n, 3) standard deviations
    rotations: Tensor  # (n, 4) quaternions of any length, wxyz
    opacities: Tensor  # (n,)
    base: Tensor  # (n, 3) the constant harmonic
    rest: Tensor  # (n, 0 | 3 | 8 | 15, 3) the others


def device_for(device: torch.device) -> torch.device:
    """Where splats can be drawn, in a job that runs on `device`."""
    return device if device.type == "cuda" and find_spec("gsplat") else torch.device("cpu")


def render(gaussians: Gaussians, view: View) -> Tensor:
    """(4, height, width): the colour over black, then one minus alpha."""
    return _with_gsplat(gaussians, view) if gaussians.positions.is_cuda else _OnCpu.apply(view, *gaussians)


def render_values(splats: Splats, values: Array, view: View) -> tuple[Array, Array]:
    """(h, w) each: a number of each splat, zero or more, blended as its colour would be; and one minus alpha."""
    grey = ((values[:, None] - 0.5) / projection.DC).astype(np.float32).repeat(3, 1)
    columns = splats.positions, splats.scales, splats.rotations, splats.opacities, grey, splats.harmonics[:, :0]
    image = render(Gaussians(*map(torch.from_numpy, columns)), view).numpy()
    return image[0], image[3]


def _with_gsplat(gaussians: Gaussians, view: View) -> Tensor:
    positions, scales, rotations, opacities, base, rest = gaussians
    harmonics = torch.cat([base[:, None], rest], 1)
    pose, lens = (
        positions.new_tensor(m)[None] for m in (np.vstack([view.world_to_camera, [0, 0, 0, 1]]), view.calibration)
    )
    try:
        import gsplat

        colour, alpha, _ = gsplat.rasterization(
            positions, rotations, scales, opacities, harmonics, pose, lens, view.width, view.height,
            near_plane=NEAR, eps2d=projection.DILATION, sh_degree=round((rest.shape[1] + 1) ** 0.5) - 1, packed=False,
        )  # fmt: skip
    except (AttributeError, ImportError, OSError) as error:  # without nvcc its compiled module is None
        raise RuntimeError(f"gsplat could not compile its kernels ({error})") from error
    return torch.cat([colour[0], 1 - alpha[0]], 2).permute(2, 0, 1)


class _OnCpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, view: View, *tensors: Tensor) -> Tensor:
        ctx.arrays = arrays = [tensor.detach().contiguous().numpy() for tensor in tensors]
        camera = np.vstack([view.world_to_camera, view.lens, [*view.centre, NEAR]]).astype(np.float32)
        ctx.frame = camera, view.width, view.height
        ctx.flat = flat = np.empty((len(arrays[0]), tiles.COLUMNS), np.float32)
        spread(projection.project, len(flat), *ctx.frame, *arrays, flat)
        ctx.bins = bins = tiles.Bins(*tiles.assign(flat, -(-view.width // tiles.TILE), -(-view.height // tiles.TILE)))
        image = torch.empty(4, view.height, view.width)
        spread(tiles.blend, len(bins.starts) - 1, flat, bins.starts, bins.entries, image.numpy())
        ctx.save_for_backward(image)
        return image

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        starts, entries, first_share = ctx.bins
        images = ctx.saved_tensors[0].detach().numpy(), gradients[0].contiguous().numpy()
        shares = np.empty((len(entries), tiles.SHARE), np.float32)
        spread(tiles.blend_backward, len(starts) - 1, ctx.flat, starts, entries, *images, shares)
        results = [np.empty_like(array) for array in ctx.arrays]
        spread(
            projection.project_backward,
            len(ctx.flat),
            *ctx.frame,
            *ctx.arrays[:3],
            ctx.flat,
            first_share,
            shares,
            *results,
        )
        return None, *map(torch.from_numpy, results)
