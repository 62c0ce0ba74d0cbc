"""Paints a mesh from the photos.

Every texel blends the photos that see it, by weights that depend only on its place on the surface. Patches of the UV
map therefore meet without a seam. The weights are steep, so that one or two photos carry each spot and it stays sharp.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import csgraph

from ..camera.maps import Plate
from ..camera.view import View, resize
from ..core.arrays import Bools, Float32, Float64, Floats, Int32, UInt8
from ..core.effort import Effort
from ..core.kernels import bilinear, f32, inline, kernel, project
from ..core.raster import rasterise
from ..core.threads import few_at_a_time, spread
from ..core.values import Mesh, Surface
from ..events import Advance
from .atlas import MARGIN, choose_photos, lay_out, shortlist
from .sight import survey, view_weight_at
from .tidy import neighbours, relaxed
from .topology import corner_sums, half_edges

WORTH_BLENDING = 0.6  # of the best photo's view weight: to the eighth power, less adds nothing that shows


def paint(plates: Sequence[Plate], surface: Surface, effort: Effort, advance: Advance) -> Mesh:
    vertices = surface.vertices.astype(np.float64)
    sights = survey(plates, vertices, surface.faces, effort.depth_pixels // 2)
    photos, view_weights = shortlist(sights, vertices, surface.faces)
    seen = (labels := choose_photos(photos, view_weights, surface.faces)) >= 0
    faces, views, best = (
        surface.faces[seen],
        [p.view.within(effort.plate_pixels) for p in plates],
        view_weights[seen, 0],
    )
    side = effort.texture_side - 2 - 5 * np.count_nonzero(~seen) // effort.texture_side  # leaves room for the swatches
    texels, depths, size = lay_out(views, labels[seen], vertices, faces, side)
    advance(0.3)

    def blended() -> UInt8:
        owners, to_world = _owners(texels, depths, *size), _texel_to_world(texels, vertices[faces])
        sums = np.zeros((*owners.shape, 4), f32)

        def prepare(index: int) -> tuple[Bools, UInt8]:
            wanted = sights[index].view_weights(vertices, faces)[1] > WORTH_BLENDING * best
            return wanted, plates[index].read(views[index]).pixels

        for done, (sight, (wanted, pixels)) in enumerate(
            zip(sights, few_at_a_time(prepare, range(len(plates))), strict=True), 1
        ):
            seen = sight.view.projection, sight.limit, sight.view_weight, pixels, sight.gains
            spread(_blend, len(owners), owners, wanted, best, to_world, *seen, sums)
            advance(0.3 + 0.6 * done / len(plates))
        return _averaged(sums)

    texture = cv2.cvtColor(_filled(blended()), cv2.COLOR_RGBA2RGB)
    columns, rows = texels.astype(int).transpose(2, 0, 1)
    colours = _spread_colours(surface, seen, texture[rows, columns])
    swatches, places = _swatches(colours[surface.faces[~seen]], size[0])
    uvs, texture = np.empty((len(seen), 3, 2)), np.concatenate([texture, swatches])
    uvs[seen], uvs[~seen] = texels, places + np.array([0, size[1]])
    return Mesh(surface, (uvs / texture.shape[1::-1]).astype(f32), texture)


def _spread_colours(surface: Surface, seen: Bools, corner_colours: Floats) -> Floats:
    """A colour for each vertex: that of its seen faces' corners, or else one that blends the nearest such."""
    count, corners = len(surface.vertices), surface.faces[seen]
    uses, links = np.bincount(corners.ravel(), minlength=count), neighbours(half_edges(surface.faces[~seen]), count)
    colours = corner_sums(corners, corner_colours.astype(np.float64), count) / uses.clip(1)[:, None]
    nearest = csgraph.dijkstra(links, indices=np.flatnonzero(uses), return_predecessors=True, min_only=True)[2]
    return relaxed(colours[nearest.clip(0)], links, 0.8 * (uses == 0), 30)


def _swatches(colours: Floats, width: int) -> tuple[UInt8, Floats]:
    """A strip with two by two texels for each face's corner colours (m, 3, 3), and those corners' places in it."""
    rows, columns = np.divmod(np.arange(len(colours)), width // 2)
    places = 2 * np.column_stack([columns, rows])[:, None] + [[0, 0], [1, 0], [0, 1], [1, 1]]
    strip = np.zeros((2 * (rows.max(initial=-1) + 1), width, 3), np.uint8)
    fourth = colours[:, 1:2] + colours[:, 2:] - colours[:, :1]  # which makes bilinear filtering linear
    strip[places[..., 1], places[..., 0]] = np.hstack([colours, fourth]).round().clip(0, 255)
    return strip, places[:, :3] + 0.5


def _owners(texels: Floats, depths: Floats, width: int, height: int) -> Int32:
    """The face of each texel, out into the margins; -1 for none. Where a patch overlaps itself, the nearer face."""
    away = 1 + 0.01 * np.log(depths.clip(1e-9) / depths.max()).clip(-20).reshape(-1, 1)
    points = np.column_stack([texels.reshape(-1, 2), np.ones(depths.size)]) * away
    flat = View(width, height, np.array([1.0, 1, 0, 0]), np.eye(3, 4))
    owners = rasterise(points, np.arange(len(points)).reshape(-1, 3), flat)[1]
    columns, rows = texels.mean(1).astype(int).T
    bare = np.flatnonzero(owners[rows, columns] < 0)  # a patch can be too small to cover any texel's centre
    owners[rows[bare], columns[bare]] = bare
    grown = cv2.dilate(owners.astype(f32), np.ones((2 * MARGIN - 1,) * 2, np.uint8))
    np.copyto(owners, grown, casting="unsafe", where=owners < 0)
    return owners


def _texel_to_world(texels: Floats, corners: Floats) -> Float32:
    """(m, 11): a face's first corner in texels; then in the world that corner and a texel's steps along x and y."""
    (ax, ay), (bx, by) = (texels[:, 1:] - texels[:, :1]).transpose(1, 2, 0)[..., None]
    a, b = (corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)
    area = ax * by - ay * bx
    inverse = area / (area**2 + 1e-3)  # a sliver's steps would throw its margin far off the surface
    return np.hstack([texels[:, 0], corners[:, 0], (a * by - b * ay) * inverse, (b * ax - a * bx) * inverse]).astype(
        f32
    )


@inline
def _cubic(share: float) -> tuple[float, float, float, float]:
    """Catmull-Rom weights, which keep more of a photo's sharpness than linear ones."""
    t, rest = f32(share), f32(1 - share)
    first, last = f32(-0.5) * t * rest * rest, f32(-0.5) * t * t * rest
    return first, f32(rest - 2 * first + last), f32(t - 2 * last + first), last


@inline
def _colour(pixels: UInt8, column: float, row: float) -> tuple[float, float, float]:
    height, width, _ = pixels.shape
    left, top = int(column + 0.5) - 1, int(row + 0.5) - 1
    across, down = _cubic(column - 0.5 - left), _cubic(row - 0.5 - top)
    red = green = blue = f32(0)
    for j in range(4):
        y = np.uint32(min(max(top + j - 1, 0), height - 1))
        for i in range(4):
            x, weight = np.uint32(min(max(left + i - 1, 0), width - 1)), f32(across[i] * down[j])
            red, green = red + weight * f32(pixels[y, x, 0]), green + weight * f32(pixels[y, x, 1])
            blue += weight * f32(pixels[y, x, 2])
    return red, green, blue


@kernel
def _blend(
    start: int, stop: int, owners: Int32, wanted: Bools, best: Float32, to_world: Float32,
    projection: Float64, limit: Float32, view_weight: Float32, pixels: UInt8, gains: Float32, sums: Float32,
) -> None:  # fmt: skip
    """Add one photo's weighted colour and its weight to rows of `sums` (h, w, 4)."""
    zoom_x, zoom_y = pixels.shape[1] / limit.shape[1], pixels.shape[0] / limit.shape[0]
    shrink_x, shrink_y = gains.shape[1] / limit.shape[1], gains.shape[0] / limit.shape[0]
    tints = gains[..., 0], gains[..., 1], gains[..., 2]
    for y in range(start, stop):
        for x in range(owners.shape[1]):
            face = owners[y, x]
            if face < 0 or not wanted[face]:
                continue
            across, down = x + 0.5 - to_world[face, 0], y + 0.5 - to_world[face, 1]
            column, row, depth = project(
                projection,
                to_world[face, 2] + across * to_world[face, 5] + down * to_world[face, 8],
                to_world[face, 3] + across * to_world[face, 6] + down * to_world[face, 9],
                to_world[face, 4] + across * to_world[face, 7] + down * to_world[face, 10],
            )
            weight = min(view_weight_at(limit, view_weight, column, row, depth) / best[face], 100.0) ** 8
            if weight > 0.002 * sums[y, x, 3]:
                colour = _colour(pixels, column * zoom_x, row * zoom_y)
                for k in range(3):
                    sums[y, x, k] += weight * colour[k] * bilinear(tints[k], column * shrink_x, row * shrink_y)
                sums[y, x, 3] += weight


def _averaged(sums: Float32) -> UInt8:
    """8-bit colours, with alpha where any photo had weight."""
    texture = np.empty(sums.shape, np.uint8)

    def average(start: int, stop: int) -> None:
        for row in range(start, stop):  # a row at a time keeps the temporaries small
            texture[row] = (sums[row] / np.maximum(sums[row, :, 3:], f32(1e-30)) + f32(0.5)).clip(0, 255)
            texture[row, :, 3] = (sums[row, :, 3] > 1e-30) * 255

    spread(average, len(sums))
    return texture


def _filled(image: UInt8) -> UInt8:
    """Give the texels that have no alpha the colour around them, so that distant views do not darken patch edges."""
    height, width = image.shape[:2]
    if max(height, width) > 1:
        half = resize(image, (width + 1) // 2, (height + 1) // 2)
        half = cv2.cvtColor(half, cv2.COLOR_mRGBA2RGBA)
        half[half[..., 3] < 32] = 0
        half[..., 3] = (half[..., 3] > 0) * np.uint8(255)
        around = cv2.resize(_filled(half), (width, height))
        cv2.copyTo(around, (image[..., 3] == 0).view(np.uint8), image)
    return image
