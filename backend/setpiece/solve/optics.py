"""The lens model and small algebra, for kernels. A lens is a row of eight terms, in working pixels."""

from __future__ import annotations

import numpy as np

from ..core.kernels import inline, kernel
from ..core.values import Array
from ..schema import Lens

# In the order in which they are set free. FOCAL is the logarithm of fx, ASPECT that of fy / fx.
FOCAL, K1, CX, CY, K2, P1, P2, ASPECT = range(8)
TERMS = 8


def to_terms(lens: Lens, unit: float) -> Array:
    """`unit` is a working pixel's size in the photo's pixels."""
    focal, aspect = np.log(lens.fx / unit), np.log(lens.fy / lens.fx)
    return np.array([focal, lens.k1, lens.cx / unit, lens.cy / unit, lens.k2, lens.p1, lens.p2, aspect])


def to_lens(terms: Array, width: int, height: int, unit: float) -> Lens:
    _, k1, cx, cy, k2, p1, p2, _ = terms.tolist()
    fx, fy = (np.exp([terms[FOCAL], terms[FOCAL] + terms[ASPECT]]) * unit).tolist()
    return Lens(width, height, fx, fy, cx * unit, cy * unit, k1, k2, p1, p2)


def linear(terms: Array) -> Array:
    """(..., 8) with fx at FOCAL and fy at ASPECT: the form that the kernels take."""
    lenses = terms.copy()
    lenses[..., FOCAL], lenses[..., ASPECT] = np.exp(terms[..., FOCAL]), np.exp(terms[..., FOCAL] + terms[..., ASPECT])
    return lenses


@inline
def distort(lenses: Array, photo: int, x: float, y: float) -> tuple[float, float]:
    r2 = x * x + y * y
    radial, p1, p2 = 1 + r2 * (lenses[photo, K1] + r2 * lenses[photo, K2]), lenses[photo, P1], lenses[photo, P2]
    return x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)


@inline
def to_camera(poses: Array, photo: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        poses[photo, 0, 0] * x + poses[photo, 0, 1] * y + poses[photo, 0, 2] * z + poses[photo, 0, 3],
        poses[photo, 1, 0] * x + poses[photo, 1, 1] * y + poses[photo, 1, 2] * z + poses[photo, 1, 3],
        poses[photo, 2, 0] * x + poses[photo, 2, 1] * y + poses[photo, 2, 2] * z + poses[photo, 2, 3],
    )


@inline
def to_world(poses: Array, photo: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    x, y, z = x - poses[photo, 0, 3], y - poses[photo, 1, 3], z - poses[photo, 2, 3]
    return (
        poses[photo, 0, 0] * x + poses[photo, 1, 0] * y + poses[photo, 2, 0] * z,
        poses[photo, 0, 1] * x + poses[photo, 1, 1] * y + poses[photo, 2, 1] * z,
        poses[photo, 0, 2] * x + poses[photo, 1, 2] * y + poses[photo, 2, 2] * z,
    )


@kernel
def to_pixel(poses: Array, lenses: Array, photo: int, x: float, y: float, z: float) -> tuple[float, float]:
    """Where a photo sees a world point; far outside every frame for a point behind it."""
    x, y, z = to_camera(poses, photo, x, y, z)
    if not z > 0:
        return 1e6, 1e6
    u, v = distort(lenses, photo, x / z, y / z)
    return lenses[photo, FOCAL] * u + lenses[photo, CX], lenses[photo, ASPECT] * v + lenses[photo, CY]


@kernel
def to_ray(lenses: Array, photo: int, column: float, row: float) -> tuple[float, float]:
    """A pixel's direction in camera axes, at depth 1."""
    u, v = (column - lenses[photo, CX]) / lenses[photo, FOCAL], (row - lenses[photo, CY]) / lenses[photo, ASPECT]
    x, y = u, v
    for _ in range(20):
        seen_u, seen_v = distort(lenses, photo, x, y)
        x, y = x + u - seen_u, y + v - seen_v
        if abs(u - seen_u) + abs(v - seen_v) < 1e-7:
            break
    return x, y


@kernel
def invert(matrix: Array) -> None:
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
