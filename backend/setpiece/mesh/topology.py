"""Small operations on triangle meshes."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_matrix, csgraph

from ..core.values import Array


def components(pairs: Array, count: int) -> Array:
    """A label for each of `count` things, equal for those that `pairs` (n, 2) join."""
    graph = coo_matrix((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def half_edges(faces: Array) -> Array:
    """(3m, 2); face i has rows 3i to 3i + 2."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def twins(faces: Array) -> Array:
    """(n, 2) pairs of half-edges that join the same two vertices."""
    first, second = half_edges(faces).astype(np.int64).T
    keys = np.minimum(first, second) << 32 | np.maximum(first, second)
    order = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    return np.column_stack([order[same], order[same + 1]])


def borders(faces: Array) -> Array:
    """The half-edges that have no twin."""
    return np.flatnonzero(np.bincount(twins(faces).ravel(), minlength=faces.size) == 0)


def area_normals(vertices: Array, faces: Array) -> Array:
    """Each face's normal, as long as twice its area."""
    first = vertices[faces[:, 0]]
    return np.cross(vertices[faces[:, 1]] - first, vertices[faces[:, 2]] - first)


def sums(groups: Array, values: Array, count: int) -> Array:
    """(count, k) sums of the rows of `values` (n, k)."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def unit(vectors: Array) -> Array:
    return vectors / (np.sqrt(np.einsum("...k,...k->...", vectors, vectors))[..., None] + 1e-30)


def vertex_normals(vertices: Array, faces: Array) -> Array:
    return unit(sums(faces.ravel(), area_normals(vertices, faces).repeat(3, 0), len(vertices)))


def compact(faces: Array, *per_vertex: Array) -> tuple[Array, ...]:
    """The faces and the vertex arrays, without the vertices that no face uses."""
    used = np.bincount(faces.ravel(), minlength=len(per_vertex[0])) > 0
    return (np.cumsum(used, dtype=np.int32) - 1)[faces], *(values[used] for values in per_vertex)
