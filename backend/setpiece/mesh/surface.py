"""Fuses depth maps into one surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.frames import DepthMap
from ..core.shelf import Shelf
from ..core.threads import each
from ..core.values import Array
from ..errors import InputError
from ..events import Advance
from . import tidy
from .field import Field, Q
from .octree import Cube, Grid
from .simplify import simplify
from .topology import compact, half_edges, unpinch

KEPT_SHARE = 0.6  # of the contour's triangles, at most: the rest are slivers and flat parts that add nothing
BOX_CELL_PIXELS = 1.0  # the finest that the cells get inside a box
# Wished corners for each triangle of the budget. Past it cells grow, which bounds memory and the simplifier's time.
MOST_WISHES = 3


@dataclass(frozen=True)
class Box:
    numbers: Sequence[float]  # as Options.box

    def holds(self, points: Array, margin: Array | float = 0.0) -> Array:
        centre, size, degrees = np.reshape(self.numbers, (3, 3))
        local = (points - centre) @ Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
        return (np.abs(local) - size / 2).max(1) <= margin


def _wishes(field: Field, box: Box | None) -> tuple[Cube, Array]:
    def samples(depth_map: DepthMap) -> tuple[Array, Array]:
        every = np.s_[:: max(1, int(field.cell_pixels)), :: max(1, int(field.cell_pixels))]
        keep = ~depth_map.void[every] & (depth_map.error[every] < np.where(depth_map.trusted[every], 1, Q["wish"]))
        points, sizes = depth_map.view.lift(depth_map.depth)[every][keep], field.cell_sizes(depth_map)[every][keep]
        inside = box.holds(points, sizes) if box else np.s_[:]
        return points[inside], sizes[inside]

    found = Shelf((points, sizes) for points, sizes in each(samples, field.maps) if len(points) > 1)
    if not found:
        raise _nothing(box)
    low, high = np.min([p.min(0) for p, _ in found], 0), np.max([p.max(0) for p, _ in found], 0)
    cube = Cube.around(low, high, float(np.quantile(np.concatenate([sizes[::64] for _, sizes in found]), 0.25)))
    return cube, np.unique(np.concatenate(list(each(lambda pair: cube.wishes(*pair), found))))


def _nothing(box: Box | None) -> InputError:
    return InputError(
        "The box holds no surface that the photos show."
        if box
        else "The photos agree on no surface, so there is no mesh. Try --only cameras, or photos with more overlap."
    )


def fuse(
    maps: Sequence[DepthMap], cell_pixels: float, budget: int, box: Box | None, advance: Advance
) -> tuple[Array, Array]:
    """Vertices and at most `budget` faces."""
    field = Field(maps, BOX_CELL_PIXELS if box else cell_pixels)
    cube, wishes = _wishes(field, box)
    if (excess := len(wishes) / (MOST_WISHES * max(budget, 50_000))) > 1:
        field = Field(maps, field.cell_pixels * excess**0.5)
        cube, wishes = _wishes(field, box)
    advance(0.15)
    vertices, cells, faces = contour(cube, split_cells(wishes), lambda points, sizes: field.at(points, sizes).distance)
    advance(0.5)
    vertices, faces = tidy.settle(field, vertices, cells, faces)
    if box:
        faces = faces[box.holds(vertices)[faces].all(1)]
    if not len(faces):
        raise _nothing(box)
    faces, vertices, cells = compact(tidy.drop_floaters(faces), vertices, cells)
    vertices, cells, faces = tidy.close_holes(field, vertices, cells, faces)
    advance(0.7)
    return simplify(tidy.smooth_borders(vertices, faces), cells, faces, min(budget, round(KEPT_SHARE * len(faces))))


def rough(maps, cell_pixels, budget, box=None, tick=lambda _: None):
    from scipy.spatial import cKDTree
    field = Field(maps, BOX_CELL_PIXELS if box else cell_pixels)
    cube, wishes = _wishes(field, box)
    if (excess := len(wishes) / (MOST_WISHES * max(budget, 50_000))) > 1:
        field = Field(maps, field.cell_pixels * excess**0.5)
        cube, wishes = _wishes(field, box)
    tick(f"wishes {len(wishes)}")
    grid = Grid(cube, wishes)
    tick(f"grid {len(grid.places)}")
    values = field.solve(cube.points(grid.places), grid.sizes, grid.links)
    tick("solve")
    vertices, cells, faces = grid.contour(values)
    tick(f"contour {len(faces)}")
    faces, origins = unpinch(faces)
    vertices, cells = vertices[origins], cells[origins]
    tick("unpinch")
    support = field.support(vertices, cells)
    measured, shown = support.measured > 0.08, support.guessed > 0.08
    distances = cKDTree([m.view.centre for m in maps]).query(vertices)[0]
    kept = tidy.worth_keeping(vertices, faces, measured[faces].sum(1) >= 2, shown[faces].sum(1) >= 2, distances)
    faces, origins = unpinch(faces[kept])
    vertices, cells, measured = vertices[origins], cells[origins], measured[origins]
    links = tidy.neighbours(half_edges(faces), len(vertices))
    vertices = tidy.relaxed(vertices, links, 0.6 * ~measured, 12)
    tick("tidy")
    return tidy.smooth_borders(vertices, faces), cells, measured, faces
