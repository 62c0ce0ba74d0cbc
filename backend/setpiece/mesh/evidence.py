"""How well the photos would agree with each vertex at eight places along its normal, one in each SIMD lane.

Photos come one at a time, so memory does not grow with their number. Each adds its correlation with all before it, and
where the vertex lies on the mesh's outline, whether the photo has an edge there.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..camera.maps import Plate
from ..camera.matchable import read_matchable
from ..camera.view import View
from ..core.arrays import Float32, Int64, UInt8
from ..core.gather import addresses, interpolate
from ..core.kernels import bilinear, f32, inline, kernel, project
from ..core.raster import rasterise
from ..core.simd import WIDTH, counting_from, fill, load, store, total
from ..core.threads import few_at_a_time, spread
from ..core.vectors import Vector, cross, dot, plus, row, times
from .topology import Adjacency, area_normals, vertex_normals

MIDDLE = (WIDTH - 1) / 2  # the lane at which the vertex lies
NOISE = 2.0  # levels squared, added to a window's variance
GLANCING = 0.2  # the cosine to the line of sight below which a photo's window is too distorted
OUTLINE = 1.0  # the weight of an outline's edge, against agreement
FAINT = 400  # summed squared levels at which an edge counts half
GAP = 25  # pixels of depth behind an edge of the mesh that make it an outline
UNSURE = 0.45  # of a cell: large cells stand for unsure depth, so their places lie at least this far apart
CERTAIN = 0.5, 0.8  # the mean correlations between which certainty rises
BLURS = 2  # rounds of averaging scores with the neighbours', which widens the windows along the surface
_HEXAGON = np.array([[0, 0], *([np.cos(a), np.sin(a)] for a in np.arange(6) * np.pi / 3)], f32)
_TAPS = len(_HEXAGON)

Pixel = tuple[float, float]


class Probes(NamedTuple):
    """Where each vertex is tried."""

    points: Float32  # (n, 3)
    normals: Float32  # (n, 3)
    pixels: Float32  # (n,) the size of the closest photo's pixels there
    radii: Float32  # (n,) of its window
    steps: Float32  # (n,) between its places


class Scores(NamedTuple):
    places: Float32  # (n, WIDTH): the higher, the better
    certainty: Float32  # (n,) from 0 to 1, where several photos agree closely on one of them


class _Camera(NamedTuple):
    projection: Float32  # (3, 4)
    frame: Float32  # (2, 3): its centre; its width, height and focal length

    @staticmethod
    def of(view: View) -> _Camera:
        return _Camera(view.projection.astype(f32), np.array([view.centre, [view.width, view.height, view.focal]], f32))


@inline
def _seen(camera: _Camera, point: Vector, normal: Vector) -> tuple[float, float, float, float]:
    """A point's column, row and depth, which is 0 outside the frame, and its normal's cosine to the line of sight."""
    u, v, depth = project(camera.projection, point[0], point[1], point[2])
    if not (depth > 0 and 0 < u < camera.frame[1, 0] and 0 < v < camera.frame[1, 1]):
        return u, v, f32(0), f32(0)
    sight = plus(row(camera.frame, 0), f32(-1), point)
    return u, v, depth, dot(sight, normal) / np.sqrt(dot(sight, sight))


@inline
def _shift(camera: _Camera, u: float, v: float, depth: float, step: Vector) -> Pixel:
    """How far a small step in the world moves the pixel (u, v)."""
    across, down, deeper = row(camera.projection, 0), row(camera.projection, 1), dot(row(camera.projection, 2), step)
    return (dot(across, step) - u * deeper) / depth, (dot(down, step) - v * deeper) / depth


@kernel
def _closest(start: int, stop: int, points: Float32, normals: Float32, camera: _Camera, pixels: Float32) -> None:
    """Lower `pixels` (n,) to the size of one photo's pixels at each point; twice that if it looks from behind."""
    for i in range(start, stop):
        _, _, depth, facing = _seen(camera, row(points, i), row(normals, i))
        if depth > 0:
            pixels[i] = min(pixels[i], depth / camera.frame[1, 2] * (1 + (facing < 0)))


@inline
def _root(lanes: Any, scratch: Float32, at: int) -> Any:
    store(scratch, at, lanes)
    for k in range(WIDTH):
        scratch[at + k] = np.sqrt(scratch[at + k])
    return load(scratch, at)


@inline
def _tangent(normal: Vector) -> Vector:
    across = (normal[1], -normal[0], f32(0)) if abs(normal[2]) < 0.8 else (f32(0), normal[2], -normal[1])
    return times(f32(1) / np.sqrt(dot(across, across)), across)


@inline
def _window(image: Int64, columns: Any, rows: Any, a: Pixel, b: Pixel, taps: Float32) -> Any:
    """Fill `taps` with a hexagon's values less their mean, around each lane's pixel. Returns their length."""
    mean = square = fill(0)
    for k in range(_TAPS):
        s, t = _HEXAGON[k, 0], _HEXAGON[k, 1]
        value = interpolate(image, columns + (s * a[0] + t * b[0]), rows + (s * a[1] + t * b[1]))
        store(taps, k * WIDTH, value)
        mean = mean + value
    for k in range(_TAPS):
        value = load(taps, k * WIDTH) - mean * (1 / _TAPS)
        store(taps, k * WIDTH, value)
        square = square + value * value
    return _root(square + NOISE * _TAPS, taps, _TAPS * WIDTH)


@kernel
def _correlate(
    start: int, stop: int, probes: Probes, camera: _Camera, shown: Float32, image: Int64, sums: Float32,
    weights: Float32, scores: Float32,
) -> None:  # fmt: skip
    """Add a photo's unit windows to `sums` (n, _TAPS, WIDTH), and their products with those to `scores` (n, WIDTH).

    Both are flat. `weights` (n, 2) sums those of the photos, and of their pairs. `shown` is the inverse depth of the
    mesh in the photo, at any size.
    """
    width, height, focal = row(camera.frame, 1)
    taps, zoom, lanes = np.empty((_TAPS + 1) * WIDTH, f32), f32(shown.shape[1]) / width, counting_from(-MIDDLE)
    for i in range(start, stop):
        normal = row(probes.normals, i)
        u, v, depth, facing = _seen(camera, row(probes.points, i), normal)
        if not facing > GLANCING or (depth - 3 * probes.pixels[i] / facing) * bilinear(shown, u * zoom, v * zoom) > 1:
            continue
        across = times(probes.radii[i], _tangent(normal))
        a, b = _shift(camera, u, v, depth, across), _shift(camera, u, v, depth, cross(normal, across))
        du, dv = _shift(camera, u, v, depth, times(probes.steps[i], normal))
        wide, tall = MIDDLE * abs(du) + abs(a[0]) + abs(b[0]) + 1, MIDDLE * abs(dv) + abs(a[1]) + abs(b[1]) + 1
        if not (wide < u < width - wide and tall < v < height - tall):
            continue
        weight = min(probes.pixels[i] * focal / depth, 1.0) * min(1.5 * (facing - GLANCING), 1.0)
        scale = fill(weight) / _window(image, lanes * du + (u - 0.5), lanes * dv + (v - 0.5), a, b, taps)
        score = load(scores, i * WIDTH)
        for k in range(_TAPS):
            at = (i * _TAPS + k) * WIDTH
            value, before = load(taps, k * WIDTH) * scale, load(sums, at)
            score = score + value * before
            store(sums, at, before + value)
        store(scores, i * WIDTH, score)
        weights[i, 1] += weight * weights[i, 0]
        weights[i, 0] += weight


@inline
def _turns_away(mesh: Adjacency, face_normals: Float32, i: int, sight: Vector) -> bool:
    """Whether some of a vertex's faces look towards the camera and some away."""
    towards = 0
    for slot in range(mesh.starts[i], mesh.starts[i + 1]):
        towards += dot(sight, row(face_normals, mesh.around[slot])) > 0
    return 0 < towards < mesh.starts[i + 1] - mesh.starts[i]


@kernel
def _outline(
    start: int, stop: int, probes: Probes, camera: _Camera, shown: Float32, colours: UInt8, mesh: Adjacency,
    face_normals: Float32, scores: Float32,
) -> None:  # fmt: skip
    """For vertices on the mesh's outline, add the photo's contrast across each place to the flat `scores`."""
    contrast, zoom = np.empty(WIDTH, f32), shown.shape[1] / colours.shape[1]
    for i in range(start, stop):
        point, normal = row(probes.points, i), row(probes.normals, i)
        u, v, depth, facing = _seen(camera, point, normal)
        weight = 1 - abs(facing) / 0.7
        if not (
            weight > 0 and depth > 0 and _turns_away(mesh, face_normals, i, plus(row(camera.frame, 0), -1.0, point))
        ):
            continue
        du, dv = _shift(camera, u, v, depth, times(probes.steps[i], normal))
        out = 2 / (np.hypot(du, dv) + 1e-9)
        if (depth + GAP * probes.pixels[i]) * bilinear(shown, (u + out * du) * zoom, (v + out * dv) * zoom) > 1:
            continue
        contrast[:] = 0
        for channel in range(3):
            plane = colours[..., channel]
            last = bilinear(plane, u - WIDTH / 2 * du, v - WIDTH / 2 * dv)
            for k in range(WIDTH):
                value = bilinear(plane, u + (k + 1 - WIDTH / 2) * du, v + (k + 1 - WIDTH / 2) * dv)
                contrast[k], last = contrast[k] + (value - last) ** 2, value
        found = load(contrast, 0)
        store(scores, i * WIDTH, load(scores, i * WIDTH) + _root(found / (total(found) + FAINT), contrast, 0) * weight)


@kernel
def _blur(start: int, stop: int, scores: Float32, mesh: Adjacency, out: Float32) -> None:
    """Average each vertex's flat scores with those of its neighbours."""
    for i in range(start, stop):
        mean = load(scores, i * WIDTH)
        for slot in range(mesh.starts[i], mesh.starts[i + 1]):
            mean = mean + load(scores, mesh.ends[slot] * WIDTH)
        store(out, i * WIDTH, mean * (1 / (mesh.starts[i + 1] - mesh.starts[i] + 1)))


class Evidence:
    """The plates, at about so many pixels, on a mesh whose vertices start at `points` in cells of these sizes."""

    def __init__(self, plates: Sequence[Plate], pixels: int, mesh: Adjacency, points: Float32, cells: Float32) -> None:
        self.plates, self.photos, self.mesh, self.cells = plates, read_matchable(plates, pixels), mesh, cells
        self.pixels, normals = 4 * cells, vertex_normals(points, mesh.faces).astype(f32)
        for photo in self.photos:
            spread(_closest, len(points), points, normals, _Camera.of(photo.view), self.pixels)

    def probes(self, points: Float32, spacing: float) -> Probes:
        radii = (f32(0.6) * self.cells).clip(f32(1.3) * self.pixels, 3 * self.pixels)
        steps = np.maximum(self.pixels, f32(UNSURE) * self.cells) * f32(spacing)
        return Probes(points, vertex_normals(points, self.mesh.faces).astype(f32), self.pixels, radii, steps)

    def _blurred(self, scores: Float32) -> Float32:
        spare = np.empty_like(scores)
        for _ in range(BLURS):
            spread(_blur, len(self.cells), scores, self.mesh, spare)
            scores, spare = spare, scores
        return scores.reshape(-1, WIDTH)

    def scores(self, probes: Probes) -> Scores:
        count, mesh = len(probes.points), self.mesh
        sums, weights = np.zeros(count * _TAPS * WIDTH, f32), np.zeros((count, 2), f32)
        (agreement, outlines), face_normals = np.zeros((2, count * WIDTH), f32), area_normals(probes.points, mesh.faces)

        def shown_in(index: int) -> Float32:
            view = self.photos[index].view
            small = view.within(view.width * view.height / 4)
            return np.where(
                self.plates[index].ignored(small), f32(1e20), rasterise(probes.points, mesh.faces, small)[0]
            )

        for photo, shown in zip(self.photos, few_at_a_time(shown_in, range(len(self.photos))), strict=True):
            sight = probes, _Camera.of(photo.view), shown
            spread(_correlate, count, *sight, addresses([photo.detail]), sums, weights, agreement)
            spread(_outline, count, *sight, photo.colours, mesh, face_normals, outlines)
        photos, pairs = weights.T.repeat(WIDTH, 1)
        correlation = reduce(np.maximum, self._blurred(agreement / (pairs + f32(0.3))).T)
        certainty = np.interp(correlation, CERTAIN, (0, 1)).astype(f32) ** 2
        return Scores(self._blurred(agreement / (photos + f32(0.3)) + f32(OUTLINE) * outlines), certainty)
