"""Small operations on triangle meshes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_matrix, csgraph

from ..core.arrays import Bools, Floats, Int32, Ints, Numbers, unit
from ..core.kernels import inline, kernel
from ..core.vectors import cross, plus, row


def components(pairs: Ints, count: int) -> Int32:
    """A label for each of `count` things, equal for those that `pairs` (n, 2) join."""
    graph = coo_matrix((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def half_edges(faces: Ints) -> Ints:
    """(3m, 2); face i has rows 3i to 3i + 2."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


@kernel
def fans(faces: Ints, count: int) -> tuple[Int32, Int32]:
    """The half-edges that leave vertex v are `edges[starts[v] : starts[v + 1]]`."""
    starts, edges = np.zeros(count + 2, np.int32), np.empty(faces.size, np.int32)
    for vertex in faces.ravel():
        starts[vertex + 2] += 1
    for vertex in range(count):
        starts[vertex + 2] += starts[vertex + 1]
    for edge, vertex in enumerate(faces.ravel()):
        edges[starts[vertex + 1]] = edge
        starts[vertex + 1] += 1
    return starts, edges


@inline
def _next(edge: int) -> int:
    return edge - edge % 3 + (edge + 1) % 3


@kernel
def _pair(corners: Ints, starts: Ints, edges: Ints, twin: Int32) -> None:
    for edge in range(len(corners)):
        end = corners[_next(edge)]
        for slot in range(starts[end], starts[end + 1]):
            other = edges[slot]
            if twin[edge] < 0 and twin[other] < 0 and corners[_next(other)] == corners[edge]:
                twin[edge], twin[other] = other, edge


def opposites(faces: Ints) -> Int32:
    """For each half-edge, one that runs the other way, or -1."""
    faces, twin = np.ascontiguousarray(faces, np.int32), np.full(faces.size, -1, np.int32)
    _pair(faces.ravel(), *fans(faces, int(faces.max(initial=0)) + 1), twin)
    return twin


class Adjacency(NamedTuple):
    """A mesh's neighbourhoods, for kernels. Vertex v has the slots from `starts[v]` to `starts[v + 1]`."""

    faces: Int32  # (m, 3)
    beside: Int32  # (m, 3) the face across each edge, or the face itself
    starts: Int32
    around: Int32  # each slot's face
    ends: Int32  # that face's next vertex

    @staticmethod
    def of(faces: Ints, count: int) -> Adjacency:
        corners, twin = np.ascontiguousarray(faces, np.int32), opposites(faces)
        starts, edges = fans(corners, count)
        beside = np.where(twin < 0, np.arange(len(twin), dtype=np.int32), twin).reshape(-1, 3) // 3
        return Adjacency(corners, beside, starts, edges // 3, half_edges(corners)[edges, 1])


def twins(faces: Ints) -> Ints:
    """(n, 2) pairs of half-edges that join the same two vertices."""
    twin = opposites(faces)
    first = np.flatnonzero(twin > np.arange(len(twin)))
    return np.column_stack([first, twin[first]])


def borders(faces: Ints) -> Ints:
    """The half-edges that have no twin."""
    return np.flatnonzero(opposites(faces) < 0)


@kernel
def _part_sheets(corners: Ints, twin: Int32) -> None:
    """Where the walk around a vertex passes one neighbour twice, pair the two edges the other way, which parts it."""
    for edge in range(len(corners)):
        other: Any = np.int64(edge)
        while twin[other] >= 0 and _next(twin[other]) != edge:
            other = _next(twin[other])
            if corners[_next(other)] == corners[_next(edge)] and twin[other] >= 0:
                twin[edge], twin[other] = twin[other], twin[edge]
                twin[twin[edge]], twin[twin[other]] = edge, other
                other = edge


def unpinch(faces: Ints, *per_vertex: Numbers) -> tuple[Numbers, ...]:
    """Give each sheet that meets others at a vertex or an edge its own vertices. Returns as `compact` does."""
    twin = opposites(faces)
    _part_sheets(faces.ravel(), twin)
    edges = np.flatnonzero(twin >= 0)
    corners = components(np.column_stack([edges, twin[edges] + np.array([1, 1, -2])[twin[edges] % 3]]), faces.size)
    origins = np.empty(corners.max(initial=-1) + 1, np.int32)
    origins[corners] = faces.ravel()
    return corners.reshape(-1, 3), *(values[origins] for values in per_vertex)


def sound(vertices: Floats, faces: Ints) -> Bools:
    """Which faces have three corners and no edge of more than two faces, once equal vertices are joined."""
    faces = np.unique(np.ascontiguousarray(vertices).view(f"V{vertices[0].nbytes}"), return_inverse=True)[1].ravel()[
        faces
    ]
    first, second = half_edges(faces).astype(np.int64).T
    _, edge, uses = np.unique(np.minimum(first, second) << 32 | np.maximum(first, second), False, True, True)
    return ((uses[edge] <= 2) & (first != second)).reshape(-1, 3).all(1)


@kernel
def area_normals(vertices: Floats, faces: Ints) -> Floats:
    """Each face's normal, as long as twice its area."""
    normals = np.empty(faces.shape, vertices.dtype)
    for face in range(len(faces)):
        a, b, c = row(vertices, faces[face, 0]), row(vertices, faces[face, 1]), row(vertices, faces[face, 2])
        normals[face, 0], normals[face, 1], normals[face, 2] = cross(plus(b, -1.0, a), plus(c, -1.0, a))
    return normals


@kernel
def corner_sums(faces: Ints, values: Floats, count: int) -> Floats:
    """(count, 3): for each vertex, the sum of `values` (m, 3, 3) at its corners, or of (m, 1, 3) on its faces."""
    sums = np.zeros((count, 3))
    for face in range(len(faces)):
        for corner in range(3):
            for k in range(3):
                sums[faces[face, corner], k] += values[face, min(corner, values.shape[1] - 1), k]
    return sums


def vertex_normals(vertices: Floats, faces: Ints) -> Floats:
    return unit(corner_sums(faces, area_normals(vertices, faces).reshape(-1, 1, 3), len(vertices)))


def compact(faces: Ints, *per_vertex: Numbers) -> tuple[Numbers, ...]:
    """The faces and the vertex arrays, without the vertices that no face uses."""
    used = np.bincount(faces.ravel(), minlength=len(per_vertex[0])) > 0
    return (np.cumsum(used, dtype=np.int32) - 1)[faces], *(values[used] for values in per_vertex)
