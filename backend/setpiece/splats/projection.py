"""From 3D Gaussians to ellipses on the image, and the backward pass of that, sixteen splats at a time.

`camera` is (5, 4) float32: the three rows of world-to-camera; fx, fy, cx, cy; and the eye with the near distance.
"""

from __future__ import annotations

import numpy as np

from ..core.arrays import Bools, Float32, Int32
from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDE, Lanes, any_above, exp2, fill_wide, floor, least, log2_or_more, most, sqrt, where
from ..core.vectors import cross, dot, mix, plus, row, times
from . import tiles
from .table import DC, HARMONICS, LOGIT, POSITION, ROTATION, SCALE, get, get_three, put, put_three
from .tiles import FAINTEST, LOG2_E, SHARE, XX

DILATION = 0.3  # square pixels added to every ellipse, as all 3DGS renderers do
_OVERHANG = 0.15  # of the frame: farther out the perspective's slope is held, or ellipses would grow without bound

Vector = tuple[Lanes, Lanes, Lanes]


@inline
def _exp(power: Lanes) -> Lanes:
    return exp2(least(most(power * LOG2_E, -60.0), 60.0))


@inline
def _axes(table: Float32, block: int) -> tuple[Vector, Vector, Vector]:
    """Each a standard deviation long."""
    w, (x, y, z) = get(table, block, ROTATION), get_three(table, block, ROTATION + 1)
    k, (a, b, c) = 2.0 / (w * w + x * x + y * y + z * z), get_three(table, block, SCALE)
    return (
        times(_exp(a), (1.0 - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y))),
        times(_exp(b), (k * (x * y - w * z), 1.0 - k * (x * x + z * z), k * (y * z + w * x))),
        times(_exp(c), (k * (x * z + w * y), k * (y * z - w * x), 1.0 - k * (x * x + y * y))),
    )


@inline
def _camera_row(camera: Float32, index: int) -> Vector:
    x, y, z = row(camera, index)
    return fill_wide(x), fill_wide(y), fill_wide(z)


@inline
def _along(camera: Float32, axis: int, size: int, position: Vector, depth: Lanes) -> tuple[Lanes, Lanes, Vector]:
    """For one image axis: the point's slope, whether it is near the frame, and pixels per world step."""
    focal, centre, direction = camera[3, axis], camera[3, axis + 2], _camera_row(camera, axis)
    slope = (dot(direction, position) + camera[axis, 3]) / depth
    low, high = (f32(-_OVERHANG) * f32(size) - centre) / focal, (f32(1 + _OVERHANG) * f32(size) - centre) / focal
    steps = times(focal / depth, plus(direction, -least(most(slope, low), high), _camera_row(camera, 2)))
    return slope, (slope > low) * (high > slope), steps


@inline
def _harmonics(camera: Float32, position: Vector, count: int, out: Float32) -> None:
    """Fill a table of one block with at least `count` real spherical harmonics of the line of sight, as in 3DGS."""
    sight = plus(position, fill_wide(-1.0), _camera_row(camera, 4))
    x, y, z = times(1.0 / sqrt(dot(sight, sight)), sight)
    put(out, 0, 0, fill_wide(DC))
    put_three(out, 0, 1, times(fill_wide(0.48860251), (-y, z, -x)))
    if count > 4:
        level, twist, up = x * x - y * y, 2.0 * x * y, z * z
        band = 0.4570458 - 2.285229 * up
        put_three(out, 0, 4, (0.54627422 * twist, -1.09254843 * y * z, 0.94617471 * up - 0.31539157))
        put_three(out, 0, 7, (-1.09254843 * x * z, 0.54627422 * level, -0.59004359 * (twist * x + level * y)))
        put_three(out, 0, 10, (1.44530572 * twist * z, band * y, z * (1.86588165 * up - 1.11952899)))
        put_three(out, 0, 13, (band * x, 1.44530572 * level * z, -0.59004359 * (level * x - twist * y)))


@inline
def _pixels(centre: Lanes, reach: Lanes, size: int) -> tuple[Lanes, Lanes]:
    """The first pixel in reach, and one past the last."""
    return most(-floor(reach + 0.5 - centre), 0.0), least(floor(centre + reach + 0.5), size)


@inline
def _ellipses(camera: Float32, width: int, height: int, table: Float32, block: int, flat: Float32) -> bool:
    """Fill all of a block of `flat` but its colours, if any of its splats is in the frame."""
    position = get_three(table, block, POSITION)
    depth = dot(_camera_row(camera, 2), position) + camera[2, 3]
    slope_x, _, across = _along(camera, 0, width, position, depth)
    slope_y, _, down = _along(camera, 1, height, position, depth)
    a, b, c = fill_wide(DILATION), fill_wide(0.0), fill_wide(DILATION)
    for axis in _axes(table, block):
        u, v = dot(across, axis), dot(down, axis)
        a, b, c = a + u * u, b + u * v, c + v * v
    x, y, area = slope_x * camera[3, 0] + camera[3, 2], slope_y * camera[3, 1] + camera[3, 3], a * c - b * b
    opacity = 1.0 / (1.0 + _exp(-get(table, block, LOGIT)))
    reach = log2_or_more(opacity * (1 / FAINTEST)) * (2 / LOG2_E)
    (left, right), (top, bottom) = _pixels(x, sqrt(reach * a), width), _pixels(y, sqrt(reach * c), height)
    sound = (depth > camera[4, 3]) * (opacity > FAINTEST) * (area > 0.0) * (area + x * x + y * y < 1e30)
    drawn = sound * (right > left) * (bottom > top)
    if not any_above(drawn, 0.0):
        return False
    put_three(flat, block, tiles.X, (x, y, depth))
    put_three(flat, block, XX, times(1.0 / area, (c, -b, a)))
    put(flat, block, tiles.OPACITY, opacity)
    for k, bound in enumerate((left, right, top, bottom)):
        put(flat, block, tiles.LEFT + k, where(drawn, bound, 0.0))
    return True


@kernel
def project(
    start: int, stop: int, camera: Float32, width: int, height: int, table: Float32, flat: Float32, shown: Bools
) -> None:
    """Fill these blocks of `shown` (blocks,), and those that are shown of `flat`, a table of tiles.COLUMNS."""
    basis, count = np.empty((1, 16, WIDE), f32), (table.shape[1] - HARMONICS) // 3
    for block in range(start, stop):
        shown[block] = _ellipses(camera, width, height, table, block, flat)
        if shown[block]:
            _harmonics(camera, get_three(table, block, POSITION), count, basis)
            red, green, blue = fill_wide(0.5), fill_wide(0.5), fill_wide(0.5)
            for k in range(count):
                red, green, blue = plus(
                    (red, green, blue), get(basis, 0, k), get_three(table, block, HARMONICS + 3 * k)
                )
            put_three(flat, block, tiles.RED, (most(red, 0.0), most(green, 0.0), most(blue, 0.0)))


@inline
def _gather(first_share: Int32, shares: Float32, block: int, sums: Float32) -> None:
    """Fill a table of one block with the sums of each splat's shares."""
    for lane in range(WIDE):
        for k in range(SHARE):
            sums[0, k, lane] = 0
    for lane in range(WIDE):
        for share in range(first_share[block * WIDE + lane], first_share[block * WIDE + lane + 1]):
            for k in range(SHARE):
                sums[0, k, lane] += shares[share, k]


@inline
def _shape_gradients(
    camera: Float32, width: int, height: int, table: Float32, block: int, flat: Float32, sums: Float32, out: Float32
) -> None:
    """By the positions, scales and rotations of a block."""
    # Twice the gradient by the covariance is K Q K, for its inverse K and the second moments Q of the shares.
    (xx, xy, yy), (q_xx, q_xy, q_yy) = get_three(flat, block, XX), get_three(sums, 0, tiles.Q_XX)
    a = xx * xx * q_xx + 2.0 * xx * xy * q_xy + xy * xy * q_yy
    b = xx * xy * q_xx + (xx * yy + xy * xy) * q_xy + xy * yy * q_yy
    c = xy * xy * q_xx + 2.0 * xy * yy * q_xy + yy * yy * q_yy
    position, depth = get_three(table, block, POSITION), get(flat, block, tiles.DEPTH)
    slope_x, free_x, across = _along(camera, 0, width, position, depth)
    slope_y, free_y, down = _along(camera, 1, height, position, depth)
    torque = by_across = by_down = (fill_wide(0.0), fill_wide(0.0), fill_wide(0.0))
    for k, axis in enumerate(_axes(table, block)):
        u, v = dot(across, axis), dot(down, axis)
        by_u, by_v = a * u + b * v, b * u + c * v
        put(out, block, SCALE + k, by_u * u + by_v * v)
        torque = plus(torque, fill_wide(1.0), cross(axis, mix(by_u, across, by_v, down)))
        by_across, by_down = plus(by_across, by_u, axis), plus(by_down, by_v, axis)

    # From the gradient by a small turn of the world to that by the quaternion.
    w, imaginary = get(table, block, ROTATION), get_three(table, block, ROTATION + 1)
    twice = 2.0 / (w * w + dot(imaginary, imaginary))
    put(out, block, ROTATION, -twice * dot(torque, imaginary))
    put_three(out, block, ROTATION + 1, times(twice, plus(cross(torque, imaginary), w, torque)))

    ahead, (_, q_x, q_y) = _camera_row(camera, 2), get_three(sums, 0, tiles.Q)
    by_x = camera[3, 0] * (xx * q_x + xy * q_y - free_x * dot(by_across, ahead) / depth) / depth
    by_y = camera[3, 1] * (xy * q_x + yy * q_y - free_y * dot(by_down, ahead) / depth) / depth
    by_depth = -(dot(by_across, across) + dot(by_down, down)) / depth - by_x * slope_x - by_y * slope_y
    sideways = mix(by_x, _camera_row(camera, 0), by_y, _camera_row(camera, 1))
    put_three(out, block, POSITION, plus(sideways, by_depth, ahead))


@kernel
def project_backward(
    start: int, stop: int, camera: Float32, width: int, height: int, table: Float32, flat: Float32,
    first_share: Int32, shares: Float32, gradient: Float32, usage: Float32,
) -> None:  # fmt: skip
    """Fill these blocks of `usage`, a table of the shares' WEIGHT and ERROR, and of `gradient` by `table`.

    The gradient of a splat without weight is left undefined. The harmonics' line of sight carries none to the position.
    """
    basis, sums = np.empty((1, 16, WIDE), f32), np.empty((1, SHARE, WIDE), f32)
    count = (table.shape[1] - HARMONICS) // 3
    for block in range(start, stop):
        weight = error = fill_wide(0.0)
        if first_share[block * WIDE] < first_share[block * WIDE + WIDE]:
            _gather(first_share, shares, block, sums)
            weight, error = get(sums, 0, tiles.WEIGHT), get(sums, 0, tiles.ERROR)
        put(usage, block, 0, weight)
        put(usage, block, 1, error)
        if any_above(weight, 0.0):
            _harmonics(camera, get_three(table, block, POSITION), count, basis)
            for channel in range(3):
                by_colour = where(get(flat, block, tiles.RED + channel), get(sums, 0, channel), 0.0)
                for k in range(count):
                    put(gradient, block, HARMONICS + 3 * k + channel, get(basis, 0, k) * by_colour)
            put(gradient, block, LOGIT, get(sums, 0, tiles.Q) * (1.0 - get(flat, block, tiles.OPACITY)))
            _shape_gradients(camera, width, height, table, block, flat, sums, gradient)
