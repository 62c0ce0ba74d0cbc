"""From 3D Gaussians to ellipses on the image, and the backward pass of that.

`camera` is (5, 4) float32: the three rows of world-to-camera; fx, fy, cx, cy; and the eye with the near distance.
"""

from __future__ import annotations

import numpy as np

from ..core.kernels import f32, inline, kernel
from ..core.values import Array
from ..core.vectors import Vector, cross, dot, mix, plus, row
from . import tiles
from .tiles import FAINTEST, SHARE, XX, XY, YY

DILATION = 0.3  # square pixels added to every ellipse, as all 3DGS renderers do
DC = 0.28209479177387814  # the constant spherical harmonic
_OVERHANG = 0.15  # of the frame: farther out the perspective's slope is held, or ellipses would grow without bound

Vectors = tuple[Vector, Vector, Vector]


@inline
def _axes(rotations: Array, i: int) -> Vectors:
    """The columns of the rotation of a quaternion of any length."""
    w, x, y, z = rotations[i, 0], rotations[i, 1], rotations[i, 2], rotations[i, 3]
    one, k = f32(1), f32(2) / (w * w + x * x + y * y + z * z)
    return (
        (one - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y)),
        (k * (x * y - w * z), one - k * (x * x + z * z), k * (y * z + w * x)),
        (k * (x * z + w * y), k * (y * z - w * x), one - k * (x * x + y * y)),
    )


@inline
def _along(camera: Array, axis: int, size: int, position: Vector, depth: float) -> tuple[float, bool, Vector]:
    """For one image axis: the point's slope, whether it is near the frame, and pixels per world step."""
    focal, centre = camera[3, axis], camera[3, axis + 2]
    slope = (dot(row(camera, axis), position) + camera[axis, 3]) / depth
    low, high = (f32(-_OVERHANG) * f32(size) - centre) / focal, (f32(1 + _OVERHANG) * f32(size) - centre) / focal
    held = min(max(slope, low), high)
    return slope, held == slope, mix(focal / depth, row(camera, axis), -held * focal / depth, row(camera, 2))


@inline
def _harmonics(camera: Array, position: Vector, count: int, out: Array) -> None:
    """The first `count` real spherical harmonics after the constant, for the line of sight, in 3DGS's order."""
    sight = plus(position, f32(-1), row(camera, 4))
    x, y, z = mix(f32(1) / np.sqrt(dot(sight, sight)), sight, f32(0), sight)
    out[0], out[1], out[2] = -0.48860251 * y, 0.48860251 * z, -0.48860251 * x
    if count > 3:
        level, twist = x * x - y * y, 2 * x * y
        out[3], out[4], out[5] = 0.54627422 * twist, -1.09254843 * y * z, 0.31539157 * (3 * z * z - 1)
        out[6], out[7] = -1.09254843 * x * z, 0.54627422 * level
        out[8], out[14] = -0.59004359 * (twist * x + level * y), -0.59004359 * (level * x - twist * y)
        out[9], out[13] = 1.44530572 * twist * z, 1.44530572 * level * z
        out[10], out[12] = -0.4570458 * y * (5 * z * z - 1), -0.4570458 * x * (5 * z * z - 1)
        out[11] = 0.37317633 * z * (5 * z * z - 3)


@inline
def _pixels(centre: float, reach: float, size: int) -> tuple[float, float]:
    return max(np.ceil(centre - reach - f32(0.5)), f32(0)), min(np.floor(centre + reach + f32(0.5)), f32(size))


@kernel
def project(
    start: int, stop: int, camera: Array, width: int, height: int,
    positions: Array, scales: Array, rotations: Array, opacities: Array, base: Array, rest: Array, flat: Array,
) -> None:  # fmt: skip
    """Fill these rows of `flat` (n, tiles.COLUMNS)."""
    basis = np.empty(15, f32)
    for i in range(start, stop):
        flat[i, tiles.LEFT] = flat[i, tiles.RIGHT] = flat[i, tiles.TOP] = flat[i, tiles.BOTTOM] = 0
        position = row(positions, i)
        depth = dot(row(camera, 2), position) + camera[2, 3]
        if not (depth > camera[4, 3] and opacities[i] > FAINTEST):
            continue
        slope_x, _, across = _along(camera, 0, width, position, depth)
        slope_y, _, down = _along(camera, 1, height, position, depth)
        axes, a, b, c = _axes(rotations, i), f32(DILATION), f32(0), f32(DILATION)
        for k in range(3):
            u, v = scales[i, k] * dot(across, axes[k]), scales[i, k] * dot(down, axes[k])
            a, b, c = a + u * u, b + u * v, c + v * v
        x, y, area = slope_x * camera[3, 0] + camera[3, 2], slope_y * camera[3, 1] + camera[3, 3], a * c - b * b
        reach = f32(2) * np.log(opacities[i] * f32(1 / FAINTEST))
        (left, right), (top, bottom) = _pixels(x, np.sqrt(reach * a), width), _pixels(y, np.sqrt(reach * c), height)
        if not (left < right and top < bottom and 0 < area < np.inf and np.isfinite(x + y)):
            continue
        flat[i, tiles.X], flat[i, tiles.Y], flat[i, tiles.DEPTH], flat[i, tiles.OPACITY] = x, y, depth, opacities[i]
        flat[i, XX], flat[i, XY], flat[i, YY] = c / area, -b / area, a / area
        flat[i, tiles.LEFT], flat[i, tiles.RIGHT], flat[i, tiles.TOP], flat[i, tiles.BOTTOM] = left, right, top, bottom
        _harmonics(camera, position, rest.shape[1], basis)
        colour = mix(f32(DC), row(base, i), f32(0.5), (f32(1), f32(1), f32(1)))
        for k in range(rest.shape[1]):
            colour = plus(colour, basis[k], (rest[i, k, 0], rest[i, k, 1], rest[i, k, 2]))
        for channel in range(3):
            flat[i, tiles.RED + channel] = max(colour[channel], f32(0))


@inline
def _turn_gradient(rotations: Array, i: int, torque: Vector, out: Array) -> None:
    """From the gradient by a small turn of the world to that by the quaternion."""
    w, v = rotations[i, 0], (rotations[i, 1], rotations[i, 2], rotations[i, 3])
    k = f32(2) / (w * w + dot(v, v))
    x, y, z = plus(cross(torque, v), w, torque)
    out[i, 0], out[i, 1], out[i, 2], out[i, 3] = -k * dot(torque, v), k * x, k * y, k * z


@kernel
def project_backward(
    start: int, stop: int, camera: Array, width: int, height: int, positions: Array, scales: Array, rotations: Array,
    flat: Array, first_share: Array, shares: Array,
    by_position: Array, by_scale: Array, by_rotation: Array, by_opacity: Array, by_base: Array, by_rest: Array,
) -> None:  # fmt: skip
    """Fill these rows of the six gradients. The line of sight of the harmonics carries none to the position."""
    for gradient in (by_position, by_scale, by_rotation, by_base):
        gradient[start:stop].fill(0)
    by_opacity[start:stop].fill(0)
    by_rest[start:stop].fill(0)
    basis, sums, zero = np.empty(15, f32), np.empty(SHARE, f32), (f32(0), f32(0), f32(0))
    for i in range(start, stop):
        if first_share[i] == first_share[i + 1]:
            continue
        for k in range(SHARE):
            sums[k] = shares[first_share[i], k]
        for share in range(first_share[i] + 1, first_share[i + 1]):
            for k in range(SHARE):
                sums[k] += shares[share, k]
        position, depth = row(positions, i), flat[i, tiles.DEPTH]
        _harmonics(camera, position, by_rest.shape[1], basis)
        for channel in range(3):
            by_colour = sums[channel] if flat[i, tiles.RED + channel] > 0 else f32(0)
            by_base[i, channel] = f32(DC) * by_colour
            for k in range(by_rest.shape[1]):
                by_rest[i, k, channel] = basis[k] * by_colour
        by_opacity[i] = sums[3] / flat[i, tiles.OPACITY]

        # Twice the gradient by the covariance is K Q K, for its inverse K and the second moments Q of the shares.
        xx, xy, yy, q_xx, q_xy, q_yy = flat[i, XX], flat[i, XY], flat[i, YY], sums[6], sums[7], sums[8]
        a = xx * xx * q_xx + f32(2) * xx * xy * q_xy + xy * xy * q_yy
        b = xx * xy * q_xx + (xx * yy + xy * xy) * q_xy + xy * yy * q_yy
        c = xy * xy * q_xx + f32(2) * xy * yy * q_xy + yy * yy * q_yy
        slope_x, free_x, across = _along(camera, 0, width, position, depth)
        slope_y, free_y, down = _along(camera, 1, height, position, depth)
        axes, torque, by_across, by_down = _axes(rotations, i), zero, zero, zero
        for k in range(3):
            scale, u, v = scales[i, k], dot(across, axes[k]), dot(down, axes[k])
            by_u, by_v = scale * (a * u + b * v), scale * (b * u + c * v)
            by_scale[i, k] = by_u * u + by_v * v
            torque = plus(torque, scale, cross(axes[k], mix(by_u, across, by_v, down)))
            by_across, by_down = (
                plus(by_across, scale * by_u, axes[k]),
                plus(by_down, scale * by_v, axes[k]),
            )
        _turn_gradient(rotations, i, torque, by_rotation)

        ahead = row(camera, 2)
        by_x = camera[3, 0] * (xx * sums[4] + xy * sums[5] - f32(free_x) * dot(by_across, ahead) / depth) / depth
        by_y = camera[3, 1] * (xy * sums[4] + yy * sums[5] - f32(free_y) * dot(by_down, ahead) / depth) / depth
        by_depth = -(dot(by_across, across) + dot(by_down, down)) / depth - by_x * slope_x - by_y * slope_y
        for k in range(3):
            by_position[i, k] = by_x * camera[0, k] + by_y * camera[1, k] + by_depth * camera[2, k]
