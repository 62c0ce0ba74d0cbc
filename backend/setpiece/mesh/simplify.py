"""Quadric edge collapse (Garland and Heckbert 1997), with errors counted in each vertex's own cell size.

The simplifiers that come as wheels count errors in world units, which spends the budget on the far background, and they
stall in fans of slivers on walls that are exactly flat.
"""

from __future__ import annotations

import numpy as np

from ..core.arrays import Bools, Float32, Float64, Floats, Ints
from ..core.kernels import inline, kernel
from ..core.vectors import Vector, cross, dot, mix, plus, row
from .topology import borders, compact, fans

EVENNESS = 2e-4  # a pull towards where vertices were, which keeps triangles on a flat wall well shaped
BORDER = 2.0  # the weight of keeping an open edge in place, against that of keeping the surface


def simplify(vertices: Floats, cells: Floats, faces: Ints, budget: int) -> tuple[Floats, Ints]:
    """Vertices and at most `budget` faces."""
    faces, vertices, cells = compact(faces, vertices.astype(np.float64), cells.astype(np.float64))
    quadrics, on_border = _quadrics(vertices, cells, faces, borders(faces))
    share, careful = 0.3, True
    while (before := len(faces)) > budget:
        costs = _costs(vertices, quadrics, faces, on_border)
        count = min(int(share * faces.size / 2), 30 + int((before - budget) * 8 * share))
        cheapest = np.argpartition(costs, count)[:count]
        order = cheapest[np.argsort(costs[cheapest], kind="stable")]
        faces = faces[_collapse(order, vertices, quadrics, faces, on_border, before - budget, careful)]
        if before - len(faces) < 0.02 * count:  # the cheap edges are all stuck: look further, and at last allow folds
            share, careful = min(1.0, 2 * share), share < 1
    faces, vertices = compact(faces, vertices)
    return vertices, faces


@inline
def _add_plane(quadrics: Float64, vertex: int, normal: Vector, point: Vector, weight: float) -> None:
    """A quadric is the three rows of A, then b, then c, of x A x + 2 b x + c."""
    offset = -dot(normal, point)
    for i in range(3):
        for j in range(3):
            quadrics[vertex, 3 * i + j] += weight * normal[i] * normal[j]
        quadrics[vertex, 9 + i] += weight * offset * normal[i]
    quadrics[vertex, 12] += weight * offset * offset


@inline
def _normal(a: Vector, b: Vector, c: Vector) -> Vector:
    return cross(plus(b, -1.0, a), plus(c, -1.0, a))


@kernel
def _quadrics(vertices: Floats, cells: Floats, faces: Ints, open_edges: Ints) -> tuple[Float64, Bools]:
    quadrics, on_border = np.zeros((len(vertices), 13)), np.zeros(len(vertices), np.bool_)
    for vertex in range(len(vertices)):
        for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
            _add_plane(quadrics, vertex, axis, row(vertices, vertex), EVENNESS / cells[vertex] ** 2)
    for face in range(len(faces)):
        normal = _normal(row(vertices, faces[face, 0]), row(vertices, faces[face, 1]), row(vertices, faces[face, 2]))
        for corner in range(3):
            vertex = faces[face, corner]
            weight = 1 / (np.sqrt(dot(normal, normal)) * cells[vertex] ** 4 + 1e-300)
            _add_plane(quadrics, vertex, normal, row(vertices, vertex), weight)
    for edge in open_edges:
        a, b, c = faces[edge // 3, edge % 3], faces[edge // 3, (edge + 1) % 3], faces[edge // 3, (edge + 2) % 3]
        out = cross(
            plus(row(vertices, b), -1.0, row(vertices, a)),
            _normal(row(vertices, a), row(vertices, b), row(vertices, c)),
        )
        for vertex in (a, b):
            _add_plane(
                quadrics, vertex, out, row(vertices, vertex), BORDER / (dot(out, out) * cells[vertex] ** 2 + 1e-300)
            )
            on_border[vertex] = True
    return quadrics, on_border


@inline
def _part(quadrics: Float64, a: int, b: int, at: int) -> Vector:
    return (
        quadrics[a, at] + quadrics[b, at],
        quadrics[a, at + 1] + quadrics[b, at + 1],
        quadrics[a, at + 2] + quadrics[b, at + 2],
    )


@inline
def _best_place(vertices: Floats, quadrics: Float64, a: int, b: int) -> tuple[Vector, float]:
    """The point of the edge with the least error, and that error."""
    start, along = row(vertices, a), plus(row(vertices, b), -1.0, row(vertices, a))
    x, y, z, linear = (
        _part(quadrics, a, b, 0),
        _part(quadrics, a, b, 3),
        _part(quadrics, a, b, 6),
        _part(quadrics, a, b, 9),
    )
    pull = plus((dot(x, start), dot(y, start), dot(z, start)), 1.0, linear)
    slope, bend = dot(pull, along), dot((dot(x, along), dot(y, along), dot(z, along)), along)
    t = min(max(-slope / (bend + 1e-300), 0.0), 1.0)
    error = dot(mix(1.0, pull, 1.0, linear), start) + quadrics[a, 12] + quadrics[b, 12]
    return plus(start, t, along), error + t * (2 * slope + t * bend)


@kernel
def _costs(vertices: Floats, quadrics: Float64, faces: Ints, on_border: Bools) -> Float32:
    """For each half-edge; infinite for one of each two that are twins."""
    costs = np.full(faces.size, np.inf, np.float32)
    for edge in range(faces.size):
        a, b = faces[edge // 3, edge % 3], faces[edge // 3, (edge + 1) % 3]
        if a < b or (on_border[a] and on_border[b]):
            costs[edge] = _best_place(vertices, quadrics, a, b)[1]
    return costs


@kernel
def _is_safe(
    a: int, b: int, place: Vector, vertices: Floats, faces: Ints, alive: Bools, on_border: Bools,
    starts: Ints, edges: Ints, marks: Ints, stamp: int,
) -> bool:  # fmt: skip
    """No face would flip, and the surface would not be pinched."""
    shared = common = 0
    for vertex in (a, b):
        for slot in range(starts[vertex], starts[vertex + 1]):
            face, corner = divmod(edges[slot], 3)
            if not alive[face]:
                continue
            p, q = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
            for neighbour in (p, q):
                common += vertex == b and marks[neighbour] == stamp
                marks[neighbour] = stamp if vertex == a else -1
            if a + b - vertex in (p, q):
                shared += vertex == a
                continue
            before, after = (
                _normal(row(vertices, vertex), row(vertices, p), row(vertices, q)),
                _normal(place, row(vertices, p), row(vertices, q)),
            )
            if dot(before, after) < 0.3 * np.sqrt(dot(before, before) * dot(after, after)):
                return False
    return common <= shared and (shared == 1 or not (on_border[a] and on_border[b]))


@kernel
def _collapse(
    order: Ints, vertices: Floats, quadrics: Float64, faces: Ints, on_border: Bools, excess: int, careful: bool
) -> Bools:
    """Collapse these half-edges in place, each vertex once at most. Returns which faces are left."""
    starts, edges = fans(faces, len(vertices))
    alive, moved, marks = np.ones(len(faces), np.bool_), np.zeros(len(vertices), np.bool_), np.full(len(vertices), -1)
    for edge in order:
        a, b = faces[edge // 3, edge % 3], faces[edge // 3, (edge + 1) % 3]
        if moved[a] or moved[b] or excess <= 0:
            continue
        place = _best_place(vertices, quadrics, a, b)[0]
        if careful and not _is_safe(a, b, place, vertices, faces, alive, on_border, starts, edges, marks, edge):
            continue
        for slot in range(starts[b], starts[b + 1]):
            face, corner = divmod(edges[slot], 3)
            if alive[face] and a in (faces[face, 0], faces[face, 1], faces[face, 2]):
                alive[face], excess = False, excess - 1
            faces[face, corner] = a
        vertices[a, 0], vertices[a, 1], vertices[a, 2] = place
        for k in range(13):
            quadrics[a, k] += quadrics[b, k]
        moved[a], moved[b], on_border[a] = True, True, on_border[a] or on_border[b]
    return alive
