"""The kernels of a step: the cameras' normal equations with the points eliminated, and then the points' own step.

Row i of `normal` has the band from the diagonal on, and then the entries of the shared unknowns.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.arrays import Float32, Float64, Int64
from ...core.kernels import inline, invert, kernel
from ...core.vectors import Vector, dot, row
from .layout import Layout
from .residual import BY_CAMERA, BY_POINT, ERROR

TINY = 1e-9  # on every diagonal, so that an unknown which nothing tells stays where it is

f64: Any = np.float64
u64: Any = np.uint64  # an index without a sign needs no check, and its loop becomes vector instructions


@kernel
def reduce(
    start: int, stop: int, layout: Layout, jacobian: Float32, damping: float, inverses: Float64
) -> tuple[Float64, Float64]:
    """The normal matrix and the gradient, from some runs of rows. Leaves their points' `inverses`."""
    size, slots = layout.own + layout.shared, layout.unknown.shape[1]
    normal, gradient, coupling = np.zeros((size, layout.band + layout.shared)), np.zeros(size), np.zeros((3, size))
    blocks, values, pull = np.zeros((len(layout.unknown), slots, slots)), np.empty(slots), np.empty(3)
    spans, met = np.empty((size + 1, 2), np.int64), np.full(size, -1)
    for run in range(start, stop):
        _add_rows(layout, run, jacobian, values, blocks, gradient, coupling, inverses[run], pull)
        if run:
            _eliminate(
                layout, spans, _spans(layout, run, met, spans), damping, inverses[run], pull, coupling, normal, gradient
            )
        else:
            coupling[:] = 0
    _add_blocks(layout, blocks, normal)
    return normal, gradient


@kernel
def point_steps(layout: Layout, jacobian: Float32, inverses: Float64, moves: Float64) -> Float64:
    """(points, 3) what suits the cameras' `moves`, which have the shape of `layout.unknown`."""
    shifts = np.zeros((len(layout.starts) - 2, 3))
    for run in range(1, len(layout.starts) - 1):
        for at in range(layout.starts[run], layout.starts[run + 1]):
            i, camera = layout.rows[at], layout.camera[at]
            error, slope = f64(jacobian[i, ERROR]), _by_point(jacobian, i)
            for a in range(u64(moves.shape[1])):
                error += jacobian[i, u64(BY_CAMERA) + a] * moves[camera, a]
            for a in range(3):
                shifts[run - 1, a] -= dot(row(inverses[run], a), slope) * error
    return shifts


@inline
def _by_point(jacobian: Float32, i: int) -> Vector:
    return f64(jacobian[i, BY_POINT]), f64(jacobian[i, BY_POINT + 1]), f64(jacobian[i, BY_POINT + 2])


@inline
def _add_rows(
    layout: Layout, run: int, jacobian: Float32, values: Float64,
    blocks: Float64, gradient: Float64, coupling: Float64, block: Float64, pull: Float64,
) -> None:  # fmt: skip
    """Adds one point's rows to its cameras' blocks and gradient, and sums its own `block`, `pull` and `coupling`."""
    block[:], pull[:] = 0, 0
    for at in range(layout.starts[run], layout.starts[run + 1]):
        i, camera = u64(layout.rows[at]), u64(layout.camera[at])
        error, slope = f64(jacobian[i, ERROR]), _by_point(jacobian, i)
        for a in range(3):
            pull[a] += slope[a] * error
            for b in range(3):
                block[a, b] += slope[a] * slope[b]
        for a in range(u64(len(values))):
            value, unknown = f64(jacobian[i, u64(BY_CAMERA) + a]), layout.unknown[camera, a]
            values[a] = value
            if value and unknown >= 0:
                gradient[u64(unknown)] += value * error
                for b in range(3):
                    coupling[b, u64(unknown)] += value * slope[b]
                for c in range(a + u64(1)):
                    blocks[camera, a, c] += value * values[c]


@inline
def _spans(layout: Layout, run: int, met: Int64, spans: Int64) -> int:
    """Lists the unknowns that a point is coupled to, as ranges that stay within the band or the border."""
    count, before, expected = 0, -1, -1
    for at in range(layout.starts[run], layout.starts[run + 1]):
        for a in range(layout.unknown.shape[1] if layout.camera[at] != before else 0):
            unknown = layout.unknown[layout.camera[at], a]
            if unknown >= 0 and met[unknown] != run:
                if unknown != expected or unknown == layout.own:
                    spans[count, 0] = unknown
                    count += 1
                met[unknown], spans[count - 1, 1], expected = run, unknown + 1, unknown + 1
        before = layout.camera[at]
    return count


@inline
def _column(layout: Layout, unknown: int, other: int) -> int:
    """Where `normal` has the entry of two unknowns, in the row of the first, which is no later than the second."""
    return other - unknown if other < layout.own else layout.band + other - layout.own


@inline
def _eliminate(
    layout: Layout, spans: Int64, count: int, damping: float,
    inverse: Float64, pull: Float64, coupling: Float64, normal: Float64, gradient: Float64,
) -> None:  # fmt: skip
    """Inverts a point's block, takes the point out of the equations, and clears its coupling."""
    for a in range(3):
        inverse[a, a] = inverse[a, a] * (1 + damping) + TINY
    invert(inverse)
    for span in range(count):
        for unknown in range(spans[span, 0], spans[span, 1]):
            own = coupling[0, unknown], coupling[1, unknown], coupling[2, unknown]
            x, y, z = dot(row(inverse, 0), own), dot(row(inverse, 1), own), dot(row(inverse, 2), own)
            gradient[unknown] -= x * pull[0] + y * pull[1] + z * pull[2]
            for other in range(count):
                first = max(spans[other, 0], unknown)
                i, source, target = u64(unknown), u64(first), u64(_column(layout, unknown, first))
                for k in range(u64(max(spans[other, 1] - first, 0))):
                    c = source + k
                    normal[i, target + k] -= x * coupling[0, c] + y * coupling[1, c] + z * coupling[2, c]
    for span in range(count):
        for unknown in range(spans[span, 0], spans[span, 1]):
            coupling[0, unknown] = coupling[1, unknown] = coupling[2, unknown] = 0


@inline
def _add_blocks(layout: Layout, blocks: Float64, normal: Float64) -> None:
    for camera in range(len(blocks)):
        for a in range(blocks.shape[1]):
            for b in range(a + 1):
                one, other = layout.unknown[camera, a], layout.unknown[camera, b]
                first = min(one, other)
                if first >= 0:
                    normal[first, _column(layout, first, max(one, other))] += blocks[camera, a, b]
