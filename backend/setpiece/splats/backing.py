"""The backing: a coarse, opaque layer of splats just under the mesh, so that splats are solid wherever the mesh is.

The photos only ask for splats that are opaque along their own lines of sight, and for none on what they do not show.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..camera.maps import Plate
from ..core.arrays import Bools, Float32, Float64, Floats, Int64, unit
from ..core.paged import PagedList
from ..core.threads import each, few_at_a_time
from ..core.values import Splats, Surface
from ..events import Advance
from .fine_tuning import USUAL_PIXELS, pixel_sizes
from .render import Render
from .table import in_blocks, rows_of, splats_of

SPACING = 0.016  # between its splats, over the side of a square as large as the nearest photo
SAMPLES = 16  # of the mesh, for each splat
SPREAD = 2.4  # a splat's standard deviations over its samples': neighbours overlap enough to be opaque
THICKNESS = 0.1  # of its width
# How far it lies under the mesh, in its widths. Splats are drawn in the order of their centres, and from this deep it
# stays behind those that it backs from every side.
SINKING = 1.3
LENDERS = 12  # the nearest fitted splats, whose mean colour it takes
REGION = 256  # fitted splats
MOST_HARM = 1.5e-5  # the squared colour error that a splat may add to the photos, over its area
SHRINKING, DEEPER = 0.7, 2.0  # one that adds more is tried again, smaller and so many widths deeper


def _sampled(surface: Surface, spacing: Floats, areas: Floats) -> tuple[Float64, Int64]:
    """Evenly spread points on the faces, and each one's face."""
    ends = np.cumsum(SAMPLES * areas / spacing**2)
    numbers = np.arange(0.5, ends[-1])
    faces = np.searchsorted(ends, numbers)
    weights = numbers[:, None] * [0.7548776662, 0.5698402910] % 1  # a low-discrepancy sequence, folded into a triangle
    weights = np.where(weights.sum(1, keepdims=True) > 1, 1 - weights, weights)
    a, b, c = (surface.vertices[corner] for corner in surface.faces[faces].T)
    return a + weights[:, :1] * (b - a) + weights[:, 1:] * (c - a), faces


def _patches(points: Float64, normals: Floats, spacing: Floats) -> Int64:
    """Each point's patch: those of one size, in one cell of a grid, that face one of the six ways."""
    level, axis = np.round(2 * np.log2(spacing)), np.abs(normals).argmax(1)
    way = 2 * axis + (normals[np.arange(len(axis)), axis] > 0)
    cells = np.floor(points / 2 ** (level[:, None] / 2)).astype(np.int64) & 0x1FFFF
    keys = ((level - level.min()).astype(np.int64) * 6 + way) << 51 | cells @ [1 << 34, 1 << 17, 1]
    return np.unique(keys, return_inverse=True)[1]


def _discs(surface: Surface, plates: Sequence[Plate], most: int) -> tuple[Float64, Float64, Float64]:
    """For at most `most` patches of the mesh: centres (n, 3), axes as columns with the normal last, and scales."""
    corners = surface.vertices[surface.faces].astype(np.float64)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas, normals = np.linalg.norm(normals, axis=1) / 2, unit(normals)
    spacing = pixel_sizes(corners.mean(1), [plate.view for plate in plates], SPACING**-2)
    wanted = 2 * (areas / spacing**2).sum()  # the grid cuts about every patch in two
    while True:
        spacing = spacing * max(wanted / most, 1) ** 0.5
        points, faces = _sampled(surface, spacing, areas)
        if not len(points):
            return np.empty((0, 3)), np.empty((0, 3, 3)), np.empty((0, 3))
        patch = _patches(points, normals[faces], spacing[faces])
        counts = np.bincount(patch)
        if len(counts) <= most:
            break
        wanted = 1.2 * len(counts)

    def means(values: Floats) -> Float64:
        return np.column_stack([np.bincount(patch, column) / counts for column in values.T])

    centres, normal, grain = means(points), unit(means(normals[faces])), means(spacing[faces, None] ** 2) / SAMPLES
    first = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin(1)]))
    second = np.cross(normal, first)
    u, v = (np.einsum("nk,nk->n", points - centres[patch], axis[patch]) for axis in (first, second))
    uu, uv, vv = means(np.column_stack([u * u, u * v, v * v])).T
    turn, half_gap = np.arctan2(2 * uv, uu - vv)[:, None] / 2, np.hypot((uu - vv) / 2, uv)
    long = np.cos(turn) * first + np.sin(turn) * second
    scales = SPREAD * np.sqrt(((uu + vv) / 2)[:, None] + half_gap[:, None] * [1, -1] + grain / 8)
    return centres, np.stack([long, np.cross(normal, long), normal], 2), np.hstack([scales, THICKNESS * scales[:, 1:]])


def _borrowed(lenders: Float64, centres: Float64, widths: Float64) -> tuple[Float64, Float64]:
    """The mean colour (n, 3) of the nearest `lenders`, and their distance. Those are positions, colours and weights."""
    tree = KDTree(lenders[:, :3], balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(centres, range(1, min(LENDERS, len(lenders)) + 1), eps=1)
    weights = lenders[nearest, 6] / (distances + widths)
    return np.einsum("nk,nkc->nc", weights / weights.sum(1, keepdims=True), lenders[nearest, 3:6]), distances[:, :1]


def _colours(fitted: Splats, centres: Float64, widths: Float64) -> Float64:
    """(n, 3) constant harmonics. Away from all fitted splats it is the region's colour, and not a hole's rim's."""
    areas = fitted.opacities * np.sort(fitted.scales)[:, 1:].prod(1).astype(np.float64)
    lenders = np.column_stack([fitted.positions, fitted.harmonics[:, 0], areas**0.5])[: len(areas) - fitted.shell]
    colours, distances = _borrowed(lenders, centres, widths)
    starts = np.arange(0, len(lenders), REGION)  # neighbours follow each other in the rows
    regions = np.add.reduceat(lenders * lenders[:, 6:], starts) / np.add.reduceat(lenders[:, 6:], starts)
    away = distances**2 / (distances**2 + (3 * widths) ** 2)
    return colours + away * (_borrowed(regions, centres, widths)[0] - colours)


class _Trial:
    """A photo, and how far the fitted splats alone are from it."""

    def __init__(self, plate: Plate, table: Float32) -> None:
        self.picture = plate.read(plate.view.within(USUAL_PIXELS))
        self.counted = ~plate.ignored(self.picture.view)
        image = Render(table, self.picture.view).image[:3]
        ours, theirs = (colour[:, self.counted].sum(1) + 1 for colour in (image, self._photo()))
        self.gains = (theirs / ours).astype(np.float32)[:, None, None]
        self.before = self._errors(image)

    def _photo(self) -> Float32:
        return self.picture.pixels.transpose(2, 0, 1) / np.float32(255)

    def _errors(self, image: Float32) -> Float32:
        return np.square(image * self.gains - self._photo()).mean(0) * self.counted

    def harm(self, table: Float32, start: int) -> Float32:
        """For each splat from the block `start` on, its part in the error that was added, in shares of the photo."""
        render = Render(table, self.picture.view)
        added = self._errors(render.image[:3]) - self.before
        by_image = np.zeros((5, *render.padded.shape[1:]), np.float32)
        by_image[4, : added.shape[0], : added.shape[1]] = added / added.size
        return render.backward(by_image)[1][start:, 1].ravel()


def with_backing(fitted: Splats, surface: Surface, plates: Sequence[Plate], budget: int, advance: Advance) -> Splats:
    """At most `budget` splats. Where the photos contradict the mesh, the backing shrinks or is left out."""
    rows, plates = rows_of(fitted), [plates[index] for index in surface.plates]
    if budget <= len(rows) or len(rows) == fitted.shell:
        return fitted
    centres, axes, scales = _discs(surface, plates, budget - len(rows))
    if not len(centres):
        return fitted
    rotations = np.roll(Rotation.from_matrix(axes).as_quat(), 1, 1)
    widths = scales[:, :2].prod(1, keepdims=True) ** 0.5
    sunk = centres - SINKING * widths * axes[..., 2]
    backing = Splats(sunk, scales, rotations, np.full(len(sunk), 0.99), _colours(fitted, centres, widths)[:, None])
    table, degree = in_blocks(rows), round(fitted.harmonics.shape[1] ** 0.5) - 1
    trials = PagedList(few_at_a_time(lambda plate: _Trial(plate, table), plates))
    side = pixel_sizes(centres, [plate.view for plate in plates], 1)

    def harmful(tried: Splats) -> Bools:
        both = np.concatenate([table, in_blocks(rows_of(tried, degree))])
        harm = sum(each(lambda trial: trial.harm(both, len(table)), trials), np.zeros(1))[: len(side)]
        return harm > MOST_HARM * 2 * np.pi * tried.scales[:, :2].prod(1) / side**2

    advance(0.3)
    failed = harmful(backing)[:, None]
    deeper = sunk - failed * DEEPER * widths * axes[..., 2]
    backing = replace(backing, positions=deeper, scales=np.where(failed, SHRINKING * scales, scales))
    advance(0.6)
    kept, near = rows_of(backing, degree)[~harmful(backing)], len(rows) - fitted.shell
    return replace(splats_of(np.vstack([rows[:near], kept, rows[near:]])), shell=fitted.shell)
