"""From a raw contour to a surface worth keeping: no floaters and no small holes."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_matrix

from ..core.values import Array
from .field import Field
from .topology import area_normals, borders, components, half_edges, sums, twins, unit, vertex_normals

SUPPORT = 0.08  # the share of the vote that must put a surface at a vertex; skirts behind depth edges get none
SMALLEST_PIECE = 0.004  # of the largest, counted in faces, which makes it a share of the picture
CALM = 0.6  # cells of disagreement between the maps that call for no smoothing
LARGEST_HOLE = 240  # edges around it


def settle(field: Field, vertices: Array, cells: Array, faces: Array) -> tuple[Array, Array]:
    """Move vertices onto the surface, which restores the corners that averaging cut, and drop the unsupported.

    Where the maps disagree by more than a cell, bumps of a few cells are noise, and are smoothed away.
    """
    distance, support, dissent = field.at(vertices, cells)
    step = np.nan_to_num(distance).clip(-0.3 * cells, 0.3 * cells)
    vertices = vertices - step[:, None] * vertex_normals(vertices, faces)
    faces = faces[(support > SUPPORT)[faces].sum(1) >= 2]
    edges = half_edges(faces)
    rates = ((dissent / cells - CALM) * 0.6).clip(0, 0.7)
    return _relaxed(vertices, np.concatenate([edges, edges[:, ::-1]]), rates, 8), faces


def _relaxed(vertices: Array, edges: Array, rates: Array | float, rounds: int) -> Array:
    """Move the start of each edge by its rate towards the mean of its edges' ends."""
    links = coo_matrix((np.ones(len(edges)), tuple(edges.T)), (len(vertices),) * 2).tocsr()
    counts = np.bincount(edges[:, 0], minlength=len(vertices))
    pull, counts = (rates / np.maximum(counts, 1))[:, None], counts[:, None]
    for _ in range(rounds):
        vertices = vertices + pull * (links @ vertices - counts * vertices)
    return vertices


def drop_floaters(faces: Array) -> Array:
    pieces = components(twins(faces) // 3, len(faces))
    sizes = np.bincount(pieces)
    return faces[sizes[pieces] >= SMALLEST_PIECE * sizes.max(initial=0)]


def close_holes(field: Field, vertices: Array, cells: Array, faces: Array) -> tuple[Array, Array, Array]:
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
    distance, support, _ = field.at(middles, cell)
    see_through = (distance > 1.5 * cell) & (support < SUPPORT)
    closes = (lengths <= 12) | ((lengths <= LARGEST_HOLE) & ((around * across).sum(1) > 0) & ~see_through)
    return vertices, np.concatenate([cells, cell]), np.concatenate([faces, fans[closes[loop]]])


def smooth_borders(vertices: Array, faces: Array) -> Array:
    """Take the cells' steps out of the open edges."""
    edges = half_edges(faces)[borders(faces)]
    return _relaxed(vertices, np.concatenate([edges, edges[:, ::-1]]), 0.5, 4)
