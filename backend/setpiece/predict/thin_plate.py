"""A differentiable layer that lays a thin plate through weighted disparities.

A plane costs no bending, so a plain wall is filled exactly from the few places where it matched. The network has only
to say what to trust and where the plate may crease or tear.
"""

from __future__ import annotations

import ctypes
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from numba.extending import get_cython_function_address
from scipy.linalg import cho_solve_banded

# Each term is the square of a sum of (row offset, column offset, coefficient) taps.
from ..core.arrays import Floats

Stencil = tuple[tuple[int, int, int], ...]
STENCILS: tuple[Stencil, ...] = (
    ((0, -1, 1), (0, 0, -2), (0, 1, 1)),
    ((-1, 0, 1), (0, 0, -2), (1, 0, 1)),
    ((0, 0, 1), (0, 1, -1), (1, 0, -1), (1, 1, 1)),
    ((0, 0, -1), (0, 1, 1)),
    ((0, 0, -1), (1, 0, 1)),
)
_PBTRF = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)(
    get_cython_function_address("scipy.linalg.cython_lapack", "dpbtrf")
)


def fit_plate(target: torch.Tensor, trust: torch.Tensor, stiffness: torch.Tensor) -> torch.Tensor:
    """The x (h, w) that minimises Σ trust (x - target)² + Σ stiffness[k] (stencil k of x)², for positive weights."""
    return _Fit.apply(target.cpu(), trust.cpu(), stiffness.cpu()).to(target.device)


def _window(stencil: Stencil, shape: tuple[int, ...], down: int = 0, right: int = 0) -> tuple[slice, slice]:
    """The pixels around which the whole stencil fits, shifted."""
    rows, columns, _ = zip(*stencil, strict=True)
    return slice(down - min(rows), shape[0] + down - max(rows)), slice(
        right - min(columns), shape[1] + right - max(columns)
    )


def _apply(stencil: Stencil, image: Floats) -> Any:
    return sum(weight * image[_window(stencil, image.shape, down, right)] for down, right, weight in stencil)


def _factorised(band: Floats) -> Floats:
    """`scipy.linalg.cholesky_banded` in place, but without holding the GIL, so that photos can run side by side."""
    size, width, rows, status = (ctypes.c_int(n) for n in (band.shape[1], len(band) - 1, len(band), 0))
    _PBTRF(b"L", ctypes.byref(size), ctypes.byref(width), band.ctypes.data, ctypes.byref(rows), ctypes.byref(status))
    if status.value:
        raise RuntimeError("The network gave weights that are not numbers.")
    return band


class _System:
    """The normal equations as a band matrix, numbered along the shorter side to keep the band narrow."""

    def __init__(self, trust: Floats, stiffness: Floats) -> None:
        self.shape = height, width = trust.shape
        order: Any = "C" if width <= height else "F"
        self.order = order
        down, right = (width, 1) if width <= height else (1, height)
        diagonals = {0: trust.astype(np.float64)}
        for stencil, weights in zip(STENCILS, stiffness.astype(np.float64), strict=True):
            taps = sorted((y * down + x * right, y, x, c) for y, x, c in stencil)
            for (first, y, x, c), (second, _, _, other) in combinations_with_replacement(taps, 2):
                diagonal = diagonals.setdefault(second - first, np.zeros(self.shape))
                diagonal[_window(stencil, self.shape, y, x)] += c * other * weights[_window(stencil, self.shape)]
        band = np.zeros((max(diagonals) + 1, trust.size), order="F")
        for distance, diagonal in diagonals.items():
            band[distance] = diagonal.ravel(order)
        self.factor = _factorised(band)

    def solve(self, image: Floats) -> Floats:
        flat = cho_solve_banded((self.factor, True), image.ravel(self.order), check_finite=False)
        return flat.reshape(self.shape, order=self.order)


class _Fit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: torch.Tensor) -> torch.Tensor:
        ctx.target, ctx.trust, stiffness = (tensor.detach().numpy() for tensor in tensors)
        ctx.system = _System(ctx.trust, stiffness)
        ctx.plate = ctx.system.solve(ctx.trust.astype(np.float64) * ctx.target)
        return torch.from_numpy(np.ascontiguousarray(ctx.plate)).to(tensors[0].dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, ...]:
        adjoint = ctx.system.solve(gradients[0].numpy().astype(np.float64))
        stiffness = np.zeros((len(STENCILS), *adjoint.shape))
        for stencil, out in zip(STENCILS, stiffness, strict=True):
            out[_window(stencil, adjoint.shape)] = -_apply(stencil, adjoint) * _apply(stencil, ctx.plate)
        parts = adjoint * ctx.trust, adjoint * (ctx.target - ctx.plate), stiffness
        return tuple(torch.from_numpy(part).to(gradients[0].dtype) for part in parts)
