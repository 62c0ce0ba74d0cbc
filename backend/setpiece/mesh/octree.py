"""An octree whose leaves are as fine as the photos are, and the surface through it, by dual contouring.

Dual contouring joins one vertex per leaf, so leaves of any sizes meet without cracks. A place in the tree is one
integer: its three coordinates, in cells of the finest possible level, side by side.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.values import Array

DEPTH = 19
_AXES = np.array([1 << 40, 1 << 20, 1], np.int64)
_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T @ _AXES
_LATTICE = np.indices((3, 3, 3)).reshape(3, -1).T @ _AXES


def _side(level: int) -> int:
    return 1 << (DEPTH - level)


def _cell_of(places: Array, level: int) -> Array:
    return places & ~((_side(level) - 1) * _AXES.sum())


def _find(ordered: Array, places: Array) -> tuple[Array, Array]:
    """Where the places stand in a sorted array, and whether they do."""
    if not len(ordered):
        return np.zeros(places.shape, int), np.zeros(places.shape, bool)
    index = np.searchsorted(ordered, places).clip(max=len(ordered) - 1)
    return index, ordered[index] == places


@dataclass(frozen=True)
class Cube:
    """The root cell."""

    corner: Array
    side: float

    @staticmethod
    def around(low: Array, high: Array) -> Cube:
        side = 2 * float((high - low).max())
        return Cube((low + high - side) / 2, side)

    def points(self, places: Array) -> Array:
        return (places[:, None] // _AXES % (1 << 20)) * (self.side / _side(0)) + self.corner

    def wishes(self, points: Array, sizes: Array) -> Array:
        """For each point, the nearest corner of cells of about its size. Its lowest set bit marks the level."""
        levels = np.log2(self.side / sizes).round().clip(4, DEPTH - 1).astype(np.int64)
        sides = 1 << (DEPTH - levels)
        corners = ((points - self.corner) * (_side(0) / self.side) / sides[:, None]).round().astype(np.int64)
        return np.unique((corners @ _AXES) * sides + sides // 2)


def split_cells(wishes: Array) -> list[Array]:
    """For each level, the sorted cells that have children, such that every wished corner has its eight cells."""
    wishes = np.unique(wishes)
    marks, split = wishes & -wishes, [np.zeros(0, np.int64)]
    for level in range(DEPTH - 1, 0, -1):
        corners = wishes[marks == _side(level) // 2] - _side(level) // 2
        cells = np.concatenate([(corners - _CUBE[:, None] * _side(level)).ravel(), split[0]])
        split.insert(0, np.unique(_cell_of(cells, level - 1)))
    return split


def contour(cube: Cube, split: list[Array], distance: Callable[[Array, Array], Array]) -> tuple[Array, Array, Array]:
    """Vertices, their cells' sizes, and faces where `distance(points, cell sizes)` is zero. NaN makes no face."""
    levels = [level for level in range(DEPTH - 1, 3, -1) if len(split[level - 1])]
    lattices = [split[level - 1][:, None] + _LATTICE * _side(level) for level in levels]
    # A corner that several levels share has one value, that of the finest.
    corners, first, inverse = np.unique(np.concatenate(lattices), return_index=True, return_inverse=True)
    counts = [lattice.size for lattice in lattices]
    sizes = np.repeat([cube.side / 2**level for level in levels], counts)[first]
    values = np.split(distance(cube.points(corners), sizes)[inverse.ravel()], np.cumsum(counts)[:-1])

    found = [
        _quads(cube, split, level, axis, lattice.reshape(-1, 3, 3, 3), value.reshape(-1, 3, 3, 3))
        for level, lattice, value in zip(levels, lattices, values, strict=True)
        for axis in range(3)
    ]
    leaves, crossings = (np.concatenate(column) for column in zip(*found, strict=True))
    leaves, quads = np.unique(leaves, return_inverse=True)
    quads = quads.reshape(-1, 4)
    sums = [np.bincount(quads.ravel(), column.repeat(4), len(leaves)) for column in crossings.T]
    vertices = np.column_stack(sums) / np.bincount(quads.ravel())[:, None]
    faces = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]  # a large leaf can be two corners of a quad
    return vertices, (leaves & -leaves) * (2 * cube.side / _side(0)), faces.astype(np.int32)


def _quads(cube: Cube, split: list[Array], level: int, axis: int, places: Array, values: Array) -> tuple[Array, Array]:
    """For each undivided edge that the surface crosses: the four leaves around it (level-marked), and the crossing."""
    places, values = np.moveaxis(places, axis + 1, 1), np.moveaxis(values, axis + 1, 1)
    near, far = values[:, :2], values[:, 1:]
    crossed = ((near < 0) & (far >= 0)) | ((near >= 0) & (far < 0))
    edges, first = np.unique(places[:, :2][crossed], return_index=True)
    near, far = near[crossed][first], far[crossed][first]

    one, other = _AXES[(axis + 1) % 3], _AXES[(axis + 2) % 3]
    cells = edges[:, None] - np.array([one + other, other, 0, one]) * _side(level)
    whole = ~_find(split[level], cells)[1].any(1) & (cells >= 0).all(1)
    edges, near, far, cells = edges[whole], near[whole], far[whole], cells[whole]
    crossings = cube.points(edges)
    crossings[:, axis] += near / (near - far) * cube.side / 2**level
    leaves = _leaves(split, level, cells.ravel()).reshape(-1, 4)
    return np.where(near[:, None] < 0, leaves, leaves[:, ::-1]), crossings


def _leaves(split: list[Array], level: int, cells: Array) -> Array:
    leaves = cells + _side(level) // 2
    missing = ~_find(split[level - 1], _cell_of(cells, level - 1))[1]
    if level > 1 and missing.any():
        leaves[missing] = _leaves(split, level - 1, _cell_of(cells[missing], level - 1))
    return leaves
