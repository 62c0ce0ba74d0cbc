"""How every numba kernel is compiled, and the small helpers that kernels share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from .arrays import Float64, Floats, Numbers
from .source import module_digest

F = TypeVar("F", bound=Callable[..., Any])

# Without checks for zero division and with reordered sums, LLVM turns the inner loops into vector instructions.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}  # infinities and NaNs keep their meaning
_FLAGS: dict[str, Any] = {"fastmath": _FAST, "forceinline": True, "error_model": "numpy"}

f32: Any = np.float32  # a bare Python float would widen a kernel's sums to 64 bits


def kernel(function: F, **flags: Any) -> F:
    """Compiles a function, and writes it out in full wherever another kernel calls it.

    Each caller optimises a copy of its own, which rounds differently. A call that remained would go to whichever copy
    the process met first, so a run that compiles would give other bits than one that loads the cache.
    """
    compiled: Any = numba.njit(nogil=True, cache=True, **_FLAGS, **flags)(function)
    # numba watches only the function's own file, and would keep old copies of helpers and constants from others.
    compiled._cache._cache_file._source_stamp = module_digest(Path(function.__code__.co_filename))
    return compiled


def inline(function: F) -> F:
    """A helper that only kernels call. It may not allocate, which spares it the slow counting of references."""
    return kernel(function, _nrt=False)


admit = register_jitable(**_FLAGS)  # lets kernels call a plain function, which stays plain for everyone else


@inline
def project(projection: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Column, row and depth of a world point under a (3, 4) projection."""
    depth = projection[2, 0] * x + projection[2, 1] * y + projection[2, 2] * z + projection[2, 3]
    column = projection[0, 0] * x + projection[0, 1] * y + projection[0, 2] * z + projection[0, 3]
    row = projection[1, 0] * x + projection[1, 1] * y + projection[1, 2] * z + projection[1, 3]
    return column / depth, row / depth, depth


@inline
def bilinear(image: Numbers, column: float, row: float) -> float:
    """A value of an (h, w) image, with pixel centres at halves and the border repeated."""
    x = min(max(column - 0.5, 0.0), image.shape[1] - 1.001)
    y = min(max(row - 0.5, 0.0), image.shape[0] - 1.001)
    left, top = np.uint32(x), np.uint32(y)
    right, bottom = left + np.uint32(1), top + np.uint32(1)
    across, down = x - left, y - top
    upper = image[top, left] * (1 - across) + image[top, right] * across
    lower = image[bottom, left] * (1 - across) + image[bottom, right] * across
    return upper + (lower - upper) * down


@kernel
def invert(matrix: Float64) -> None:
    """A small positive definite matrix, in place, by Gauss-Jordan elimination."""
    size = len(matrix)
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1
        for column in range(size):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
