"""From a raw contour to a surface worth keeping: no floaters, no small holes, no more triangles than it needs."""

from __future__ import annotations

import fast_simplification
import numpy as np

from ..core.values import Array
from .field import Field
from .topology import area_normals, borders, compact, components, half_edges, sums, twins, unit, vertex_normals

SUPPORT = 0.15  # the share of the vote that must put a surface at a vertex; skirts behind depth edges get none
SMALLEST_PIECE = 0.004  # of the largest, counted in faces, which makes it a share of the picture
LARGEST_HOLE = 160  # edges around it


def settle(field: Field, vertices: Array, cells: Array, faces: Array) -> tuple[Array, Array]:
    """Move vertices onto the surface, which restores the corners that averaging cut, and drop the unsupported."""
    distance, support = field.at(vertices, cells)
    step = np.nan_to_num(distance).clip(-0.3 * cells, 0.3 * cells)
    return vertices - step[:, None] * vertex_normals(vertices, faces), faces[(support > SUPPORT)[faces].sum(1) >= 2]


def drop_floaters(faces: Array) -> Array:
    pieces = components(twins(faces) // 3, len(faces))
    sizes = np.bincount(pieces)
    return faces[sizes[pieces] >= SMALLEST_PIECE * sizes.max(initial=0)]


def close_holes(field: Field, vertices: Array, cells: Array, faces: Array) -> tuple[Array, Array]:
    """Fan each short border to its middle, unless the photos see through it or it is the rim of a piece."""
    open_edges = borders(faces)
    edges = half_edges(faces)[open_edges]
    loop = np.unique(components(edges, len(vertices))[edges[:, 0]], return_inverse=True)[1]
    lengths = np.bincount(loop)

    def mean(values: Array) -> Array:
        return sums(loop, values, len(lengths)) / lengths[:, None]

    cell = mean(cells[edges[:, :1]])[:, 0]
    vertices = np.concatenate([vertices, middles := mean(vertices[edges[:, 0]])])
    fans = np.column_stack([edges[:, ::-1], len(vertices) - len(middles) + loop]).astype(np.int32)
    around, across = mean(unit(area_normals(vertices, faces[open_edges // 3]))), mean(area_normals(vertices, fans))
    distance, support = field.at(middles, cell)
    see_through = (distance > 1.5 * cell) & (support < SUPPORT)
    closes = (lengths <= 12) | ((lengths <= LARGEST_HOLE) & ((around * across).sum(1) > 0) & ~see_through)
    return vertices, np.concatenate([faces, fans[closes[loop]]])


def smooth_borders(vertices: Array, faces: Array) -> Array:
    """Take the cells' steps out of the open edges."""
    edges = half_edges(faces)[borders(faces)]
    rim, ends = np.unique(np.concatenate([edges, edges[:, ::-1]]), return_inverse=True)
    start, end = ends.reshape(-1, 2).T
    points, vertices = vertices[rim], vertices.copy()
    for _ in range(3):
        points = (points + sums(start, points[end], len(rim)) / np.bincount(start)[:, None]) / 2
    vertices[rim] = points
    return vertices


def simplify(vertices: Array, faces: Array, eyes: Array, budget: int) -> tuple[Array, Array]:
    """At most `budget` faces. Space is drawn in beyond the cameras and the subject, so that far errors count less."""
    faces, vertices = compact(faces, vertices)
    if len(faces) <= budget:
        return vertices, faces
    centre = eyes.mean(0)
    radii = np.linalg.norm(vertices - centre, axis=1, keepdims=True) + 1e-30
    reach = max(np.median(radii), np.linalg.norm(eyes - centre, axis=1).max())
    points = (vertices - centre) / radii * np.where(radii > reach, 1 + np.log(radii / reach), radii / reach)
    while len(faces) > budget:
        before = len(faces)
        points, faces = fast_simplification.simplify(points, faces, target_count=budget, agg=6)
        if len(faces) == before:  # only borders and folds are left: the smallest faces have to go
            faces = faces[np.argsort(-np.linalg.norm(area_normals(points, faces), axis=1))[:budget]]
    radii = np.linalg.norm(points, axis=1, keepdims=True) + 1e-30
    return centre + points / radii * reach * np.where(radii > 1, np.exp(radii - 1), radii), faces.astype(np.int32)
