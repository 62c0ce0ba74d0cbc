"""An octree whose leaves are as fine as the photos are, and the surface through it, by dual contouring.

Dual contouring joins one vertex per leaf, so leaves of any sizes meet without cracks. A place in the tree is one
integer: its three coordinates, in cells of the finest possible level, side by side.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Bools, Floats, Int32, Int64, Ints
from ..core.kernels import kernel

DEPTH = 19
_AXES = np.array([1 << 40, 1 << 20, 1], np.int64)
_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T @ _AXES
_BEYOND = _AXES.sum() << DEPTH  # bits that only places outside the root have
_LATTICE = np.indices((3, 3, 3)).reshape(3, -1).T @ _AXES


def _side(level: int) -> int:
    return 1 << (DEPTH - level)


def _cell_of(places: Int64, level: int) -> Int64:
    return places & ~((_side(level) - 1) * _AXES.sum())


def _find(ordered: Int64, places: Int64) -> tuple[Ints, Bools]:
    """Where the places stand in a sorted array, and whether they do."""
    if not len(ordered):
        return np.zeros(places.shape, int), np.zeros(places.shape, bool)
    index = np.searchsorted(ordered, places).clip(max=len(ordered) - 1)
    return index, ordered[index] == places


@dataclass(frozen=True)
class Cube:
    """The root cell."""

    corner: Floats
    side: float

    @staticmethod
    def around(low: Floats, high: Floats, cell: float) -> Cube:
        """With room to spare, and with cells of exactly this size at some level."""
        side = cell * 2 ** float(np.ceil(np.log2(max(1.5 * (high - low).max() / cell, 32))))
        return Cube((low + high - side) / 2, side)

    def points(self, places: Int64) -> Floats:
        return (places[:, None] // _AXES % (1 << 20)) * (self.side / _side(0)) + self.corner

    def wishes(self, points: Floats, sizes: Floats) -> Int64:
        """For each point, the nearest corner of cells of about its size. Its lowest set bit marks the level."""
        levels = np.log2(self.side / sizes).round().clip(4, DEPTH - 1).astype(np.int64)
        sides = 1 << (DEPTH - levels)
        corners = ((points - self.corner) * (_side(0) / self.side) / sides[:, None]).round().astype(np.int64)
        return np.unique((corners @ _AXES) * sides + sides // 2)


def split_cells(wishes: Int64) -> list[Int64]:
    """For each level, the sorted cells that have children, such that every wished corner has its eight cells.

    Every second level is padded by a cell, so that leaves grow step by step away from the wishes.
    """
    marks, split = wishes & -wishes, [np.zeros(0, np.int64)]
    for level in range(DEPTH - 1, 0, -1):
        corners = wishes[marks == _side(level) // 2] - _side(level) // 2
        if level > 3 and level % 2:
            corners = np.append(corners, np.unique(_cell_of(split[0] + _side(level) * _AXES.sum(), level - 1)))
        cells = np.concatenate([(corners - _CUBE[:, None] * _side(level)).ravel(), split[0]])
        split.insert(0, np.unique(_cell_of(cells[cells & _BEYOND == 0], level - 1)))
    return split


@kernel
def _link(lattices: Int64, size: float, links: Int32, sizes: Floats) -> None:
    """Join the 27 corners of each split cell along the axes."""
    for lattice in lattices:
        for at in range(27):
            sizes[lattice[at]] = size
            for axis, step in enumerate((9, 3, 1)):
                if at // step % 3 < 2:
                    links[lattice[at], axis], links[lattice[at + step], 3 + axis] = lattice[at + step], lattice[at]


class Grid:
    """The corners of the octree's leaves, and the edges between them."""

    def __init__(self, cube: Cube, wishes: Int64) -> None:
        self.cube, self.split = cube, split_cells(wishes)
        lattices = [_LATTICE[:, None] * _side(level) + cells for level, cells in enumerate(self.split, 1) if len(cells)]
        self.places = np.unique(np.concatenate(lattices, axis=None))
        self.links = np.full((len(self.places), 6), -1, np.int32)  # the next corner along x, y and z, and the last
        self.sizes = np.empty(len(self.places), np.float32)  # of the smallest leaf at each corner
        for level, lattice in enumerate(lattices, 1):
            corners = np.ascontiguousarray(np.searchsorted(self.places, lattice).T)
            _link(corners, cube.side / 2**level, self.links, self.sizes)

    def contour(self, values: Floats) -> tuple[Floats, Floats, Int32]:
        """Vertices, their cells' sizes, and the faces of the closed surface around the corners with negative values."""
        inside = values < 0
        for step in _AXES:
            inside &= self.places & (_side(0) - 1) * step != 0  # the root's sides are outside
        found = [self._quads(values * self.sizes, inside, axis) for axis in range(3)]
        leaves, crossings = (np.concatenate(column) for column in zip(*found, strict=True))
        leaves, quads = np.unique(leaves, return_inverse=True)
        quads = quads.reshape(-1, 4)
        sums = [np.bincount(quads.ravel(), column.repeat(4), len(leaves)) for column in crossings.T]
        vertices = np.column_stack(sums) / np.bincount(quads.ravel())[:, None]
        first, second = (np.square(vertices[quads[:, i]] - vertices[quads[:, i + 2]]).sum(1) for i in (0, 1))
        quads = np.where((second < first)[:, None], np.roll(quads, 1, axis=1), quads)  # cut along the shorter diagonal
        faces = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]  # a large leaf can be two corners of a quad
        return vertices, (leaves & -leaves) * (2 * self.cube.side / _side(0)), faces.astype(np.int32)

    def _quads(self, distances: Floats, inside: Bools, axis: int) -> tuple[Int64, Floats]:
        """For each edge that the surface crosses: the four leaves around it (level-marked), and the crossing."""
        starts = np.flatnonzero((self.links[:, axis] >= 0) & (inside != inside[self.links[:, axis]]))
        ends, places = self.links[starts, axis], self.places[starts]
        lengths, near, far = (self.places[ends] - places) // _AXES[axis], abs(distances[starts]), abs(distances[ends])
        crossings = self.cube.points(places)
        crossings[:, axis] += (near / (near + far + 1e-30)).clip(0.01, 0.99) * lengths * (self.cube.side / _side(0))
        one, other = _AXES[(axis + 1) % 3], _AXES[(axis + 2) % 3]
        leaves = places - np.array([[one + other], [other], [0], [one]]) * lengths
        for length in np.unique(lengths).tolist():
            cells = leaves[:, lengths == length]
            leaves[:, lengths == length] = _leaves(self.split, DEPTH + 1 - length.bit_length(), cells)
        return np.where(inside[starts], leaves, leaves[::-1]).T, crossings


def _leaves(split: list[Int64], level: int, cells: Int64) -> Int64:
    leaves = cells + _side(level) // 2
    missing = ~_find(split[level - 1], _cell_of(cells, level - 1))[1]
    if level > 1 and missing.any():
        leaves[missing] = _leaves(split, level - 1, _cell_of(cells[missing], level - 1))
    return leaves
