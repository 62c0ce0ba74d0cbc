"""The kernels of bundle adjustment: normal equations with the points eliminated, and the points' step.

A sighting has up to 14 camera unknowns: a turn and a shift in camera axes, then its lens's first `terms` terms.
`columns` (photos, 2) says where a photo's pose and lens start among all unknowns, or -1 where they are held.
"""

from __future__ import annotations

import math

import numpy as np

from ..core.kernels import inline, kernel
from ..core.values import Array
from .optics import ASPECT, CX, CY, FOCAL, K1, K2, P1, P2, TERMS, distort, invert, to_camera

POSE = 6
_POINT = POSE + TERMS  # where a sighting's Jacobian has the point's three columns
_MISS = _POINT + 3  # and its residual
JACOBIAN_SHAPE = (2, _MISS + 1)


@inline
def _lens_jacobian(lenses: Array, photo: int, x: float, y: float, u: float, v: float, out: Array) -> None:
    fx, fy, r2 = lenses[photo, FOCAL], lenses[photo, ASPECT], x * x + y * y
    out[0, POSE + FOCAL], out[1, POSE + FOCAL] = fx * u, fy * v
    out[0, POSE + K1], out[1, POSE + K1] = fx * x * r2, fy * y * r2
    out[0, POSE + CX], out[1, POSE + CX] = 1.0, 0.0
    out[0, POSE + CY], out[1, POSE + CY] = 0.0, 1.0
    out[0, POSE + K2], out[1, POSE + K2] = fx * x * r2 * r2, fy * y * r2 * r2
    out[0, POSE + P1], out[1, POSE + P1] = fx * 2 * x * y, fy * (r2 + 2 * y * y)
    out[0, POSE + P2], out[1, POSE + P2] = fx * (r2 + 2 * x * x), fy * 2 * x * y
    out[0, POSE + ASPECT], out[1, POSE + ASPECT] = 0.0, fy * v


@kernel
def jacobian(poses: Array, lenses: Array, photo: int, point: Array, column: float, row: float, out: Array) -> None:
    """(2, 18): the derivatives of a projection by pose, lens and point, and how far it is from the pixel."""
    px, py, pz = to_camera(poses, photo, point[0], point[1], point[2])
    x, y = px / pz, py / pz
    u, v = distort(lenses, photo, x, y)
    fx, fy, p1, p2 = lenses[photo, FOCAL], lenses[photo, ASPECT], lenses[photo, P1], lenses[photo, P2]
    r2 = x * x + y * y
    radial = 1 + r2 * (lenses[photo, K1] + r2 * lenses[photo, K2])
    slope = 2 * lenses[photo, K1] + 4 * r2 * lenses[photo, K2]
    mixed = slope * x * y + 2 * p1 * x + 2 * p2 * y
    out[0, 3], out[0, 4] = fx * (radial + slope * x * x + 2 * p1 * y + 6 * p2 * x) / pz, fx * mixed / pz
    out[1, 3], out[1, 4] = fy * mixed / pz, fy * (radial + slope * y * y + 2 * p2 * x + 6 * p1 * y) / pz
    for axis in range(2):
        dx, dy = out[axis, 3], out[axis, 4]
        out[axis, 5] = dz = -(dx * x + dy * y)
        out[axis, 0], out[axis, 1], out[axis, 2] = py * dz - pz * dy, pz * dx - px * dz, px * dy - py * dx
        for a in range(3):
            out[axis, _POINT + a] = dx * poses[photo, 0, a] + dy * poses[photo, 1, a] + dz * poses[photo, 2, a]
    _lens_jacobian(lenses, photo, x, y, u, v, out)
    out[0, _MISS], out[1, _MISS] = fx * u + lenses[photo, CX] - column, fy * v + lenses[photo, CY] - row


@inline
def _product(rows: Array, a: int, b: int) -> float:
    return rows[0, a] * rows[0, b] + rows[1, a] * rows[1, b]


@inline
def _add_camera(rows: Array, pose: int, lens: int, terms: int, normal: Array, gradient: Array) -> None:
    """Adds one sighting to the lower triangle. Lenses come after all poses."""
    first, last = 0 if pose >= 0 else POSE, POSE + terms if lens >= 0 else POSE
    for a in range(first, last):
        row = np.uint64(pose + a if a < POSE else lens + a - POSE)
        gradient[row] += _product(rows, a, _MISS)
        for b in range(first, a + 1):
            normal[row, np.uint64(pose + b if b < POSE else lens + b - POSE)] += _product(rows, a, b)


@inline
def _couple(rows: Array, first: int, width: int, column: int, unknowns: Array, coupling: Array, count: int) -> int:
    """Adds how `width` camera unknowns from `column` on are coupled to the point; returns the list's new length."""
    at = 0
    while at < count and unknowns[at] != column:
        at += 1
    for a in range(width):
        unknowns[at + a] = column + a
        for b in range(3):
            coupling[at + a, b] = _product(rows, first + a, _POINT + b) + (coupling[at + a, b] if at < count else 0.0)
    return max(count, at + width)


@inline
def _eliminate(
    unknowns: Array, coupling: Array, count: int, inverse: Array, pull: Array, normal: Array, gradient: Array
) -> None:
    for a in range(count):
        x = coupling[a, 0] * inverse[0, 0] + coupling[a, 1] * inverse[1, 0] + coupling[a, 2] * inverse[2, 0]
        y = coupling[a, 0] * inverse[0, 1] + coupling[a, 1] * inverse[1, 1] + coupling[a, 2] * inverse[2, 1]
        z = coupling[a, 0] * inverse[0, 2] + coupling[a, 1] * inverse[1, 2] + coupling[a, 2] * inverse[2, 2]
        row = unknowns[a]
        gradient[row] -= x * pull[0] + y * pull[1] + z * pull[2]
        for b in range(a + 1):  # lands in either triangle, which the caller folds together
            normal[row, unknowns[b]] -= x * coupling[b, 0] + y * coupling[b, 1] + z * coupling[b, 2]


@inline
def _soften(rows: Array, weight: float, softness: float) -> None:
    """Weights a sighting for Cauchy's loss."""
    scale = weight / math.sqrt(1 + weight**2 * _product(rows, _MISS, _MISS) / softness**2)
    for axis in range(2):
        for a in range(_MISS + 1):
            rows[axis, a] *= scale


@kernel
def reduce(
    start: int, stop: int,
    poses: Array, lenses: Array, points: Array, columns: Array, terms: int,
    starts: Array, photo: Array, xy: Array, weight: Array, softness: float, damping: float,
    jacobians: Array, inverses: Array, normal: Array, gradient: Array,
) -> None:  # fmt: skip
    """Adds some tracks to the cameras' `normal` and `gradient`, and keeps what `step_points` needs."""
    unknowns, coupling = np.empty(len(poses) * _POINT, np.uint32), np.empty((len(poses) * _POINT, 3))
    pull = np.empty(3)
    for track in range(start, stop):
        if starts[track] == starts[track + 1]:
            continue
        inverse, count = inverses[track], 0
        inverse[:], pull[:] = 0, 0
        for sighting in range(starts[track], starts[track + 1]):
            rows, pose, lens = jacobians[sighting], columns[photo[sighting], 0], columns[photo[sighting], 1]
            jacobian(poses, lenses, photo[sighting], points[track], xy[sighting, 0], xy[sighting, 1], rows)
            _soften(rows, weight[sighting], softness)
            _add_camera(rows, pose, lens, terms, normal, gradient)
            if lens >= 0:
                count = _couple(rows, POSE, terms, lens, unknowns, coupling, count)
            if pose >= 0:
                count = _couple(rows, 0, POSE, pose, unknowns, coupling, count)
            for a in range(3):
                pull[a] += _product(rows, _POINT + a, _MISS)
                for b in range(3):
                    inverse[a, b] += _product(rows, _POINT + a, _POINT + b) * (1 + damping * (a == b))
        invert(inverse)
        _eliminate(unknowns, coupling, count, inverse, pull, normal, gradient)


@kernel
def step_points(
    columns: Array,
    terms: int,
    starts: Array,
    photo: Array,
    jacobians: Array,
    inverses: Array,
    step: Array,
    points: Array,
) -> None:
    """Moves each point to suit the cameras' `step`."""
    for track in range(len(points)):
        for sighting in range(starts[track], starts[track + 1]):
            pose, lens = columns[photo[sighting], 0], columns[photo[sighting], 1]
            for axis in range(2):
                miss = jacobians[sighting, axis, _MISS]
                for a in range(POSE if pose >= 0 else 0):
                    miss += jacobians[sighting, axis, a] * step[pose + a]
                for a in range(terms if lens >= 0 else 0):
                    miss += jacobians[sighting, axis, POSE + a] * step[lens + a]
                for a in range(3):
                    for b in range(3):
                        points[track, a] -= inverses[track, a, b] * jacobians[sighting, axis, _POINT + b] * miss
