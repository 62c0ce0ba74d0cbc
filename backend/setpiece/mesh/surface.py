"""Fuses depth maps into one surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..camera.maps import DepthMap, Plate
from ..core.arrays import Bools, Floats, Int64, Ints
from ..core.effort import Effort
from ..core.paged import PagedList
from ..core.threads import each
from ..core.values import Surface
from ..errors import InputError
from ..events import Advance
from . import tidy
from .field import Field
from .octree import Cube, Grid
from .refine import refine
from .simplify import simplify
from .topology import compact, sound, unpinch

SUPPORT = 0.08  # the share of the vote that must put a surface at a point; skirts behind depth edges get none
KEPT_SHARE = 0.6  # of the contour's triangles, at most: the rest are slivers and flat parts that add nothing
BOX_CELL_PIXELS = 1.0  # the finest that the cells get inside a box
# Wished corners for each triangle of the budget. Past it cells grow, which bounds memory and the simplifier's time.
MOST_WISHES = 1.3


@dataclass(frozen=True)
class Box:
    numbers: Sequence[float]  # as Options.box

    def holds(self, points: Floats, margin: Floats | float = 0.0) -> Bools:
        centre, size, degrees = np.reshape(self.numbers, (3, 3))
        local = (points - centre) @ Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
        return (np.abs(local) - size / 2).max(1) <= margin


def _wishes(field: Field, box: Box | None) -> tuple[Cube, Int64]:
    def samples(index: int) -> tuple[Floats, Floats]:
        points, sizes = field.samples(index)
        inside = box.holds(points, sizes) if box else np.s_[:]
        return points[inside], sizes[inside]

    found = PagedList((points, sizes) for points, sizes in each(samples, range(len(field.maps))) if len(points) > 1)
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


def _contour(field: Field, budget: int, box: Box | None) -> tuple[Field, Floats, Floats, Ints]:
    """The field within the budget, and its closed surface: vertices, their cells' sizes and faces."""
    cube, wishes = _wishes(field, box)
    if (excess := len(wishes) / (MOST_WISHES * max(budget, 100_000))) > 1:
        field = replace(field, cell_pixels=field.cell_pixels * excess**0.5)
        cube, wishes = _wishes(field, box)
    grid = Grid(cube, wishes)
    return field, *grid.contour(field.solve(cube.points(grid.places), grid.sizes, grid.links))


def _rough(field: Field, budget: int, box: Box | None) -> tuple[Floats, Floats, Bools, Ints]:
    """What the photos show of the contour: vertices, their cells' sizes, which are measured, and faces."""
    field, vertices, cells, faces = _contour(field, budget, box)
    if not len(faces):
        raise _nothing(box)
    faces, vertices, cells = unpinch(faces, vertices, cells)
    measured, shown = (share > SUPPORT for share in field.support(vertices, cells))
    distances = KDTree([m.view.centre for m in field.maps]).query(vertices)[0]
    within = box.holds(vertices)[faces].all(1) if box else np.ones(len(faces), np.bool_)
    if len(field.maps) == 1:  # one viewpoint has no holes to close, only skirts behind its depth edges
        within &= measured[faces].all(1)
    kept = tidy.worth_keeping(vertices, faces, measured[faces].sum(1) >= 2, shown[faces].sum(1) >= 2, within, distances)
    if not kept.any():
        raise _nothing(box)
    faces, vertices, cells, measured = unpinch(faces[kept], vertices, cells, measured)
    return tidy.smoothed(vertices, faces, measured), cells, measured, faces


def fuse(
    maps: Sequence[DepthMap], plates: Sequence[Plate], effort: Effort, budget: int, box: Box | None, advance: Advance
) -> Surface:
    """A manifold surface of at most `budget` faces."""
    field = Field.of(maps, BOX_CELL_PIXELS if box else effort.cell_pixels, even=bool(box))
    vertices, cells, measured, faces = _rough(field, budget, box)
    advance(0.4)
    if effort.match_pixels:
        vertices = refine([plates[m.plate] for m in maps], effort.match_pixels, vertices, cells, faces)
    advance(0.7)
    simple, faces = simplify(vertices, cells, faces, min(budget, round(KEPT_SHARE * len(faces))))
    faces, simple = compact(faces[sound(simple.astype(np.float32), faces)], simple.astype(np.float32))
    nearest = KDTree(vertices, balanced_tree=False).query(simple[faces].mean(1))[1]
    return Surface(simple, faces, ~measured[nearest], tuple(m.plate for m in maps))
