"""How well the photos would agree with each vertex at eight places along its normal, one in each SIMD lane.

Photos come one at a time, so memory does not grow with their number. Each adds its correlation with all before it, and
where the vertex lies on the mesh's outline, whether the photo has an edge there.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..camera.maps import Plate
from ..camera.matchable import Matchable
from ..core.arrays import Float32, Int32, Int64, UInt8
from ..core.gather import addresses, interpolate
from ..core.kernels import bilinear, f32, inline, kernel, project
from ..core.raster import rasterise
from ..core.simd import WIDTH, counting_from, fill, load, store, total
from ..core.threads import few_at_a_time, spread
from ..core.vectors import Vector, cross, dot, plus, row, times

MIDDLE = (WIDTH - 1) / 2  # the lane at which the vertex lies
_HEXAGON = np.array([[0, 0], *([np.cos(a), np.sin(a)] for a in np.arange(6) * np.pi / 3)], f32)
_TAPS = len(_HEXAGON)
P = np.array([2.0, 0.2, 0.7, 400, 1.5], f32)


class Probes(NamedTuple):
    """Where each vertex is tried."""

    points: Float32  # (n, 3)
    normals: Float32  # (n, 3)
    pixels: Float32  # (n,) the size of the closest photo's pixels there
    radii: Float32  # (n,) of its window
    steps: Float32  # (n,) between its places


@inline
def _moved(projection: Float32, u: float, v: float, depth: float, step: Vector) -> tuple[float, float]:
    """How far a small step in the world moves the pixel (u, v)."""
    deeper = dot(row(projection, 2), step)
    return (dot(row(projection, 0), step) - u * deeper) / depth, (dot(row(projection, 1), step) - v * deeper) / depth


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
def _window(
    image: Int64, columns: Any, rows: Any, a: tuple[float, float], b: tuple[float, float], taps: Float32, P: Float32
) -> Any:
    """Fill `taps` with a hexagon's values less their mean, around each lane's pixel. Returns their inverse length."""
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
    return fill(1) / _root(square + P[0] * _TAPS, taps, _TAPS * WIDTH)


@kernel
def _correlate(
    start: int, stop: int, probes: Probes, projection: Float32, centre: Float32, focal: float, shown: Float32,
    image: Int64, height: int, sums: Float32, weights: Float32, scores: Float32, P: Float32
) -> None:  # fmt: skip
    """Add a photo's unit windows to `sums` (n, _TAPS * WIDTH), and their products with those to `scores` (n, WIDTH)."""
    taps, zoom = np.empty((_TAPS + 1) * WIDTH, f32), f32(shown.shape[1] / image[1, 0])
    width = image[1, 0]
    for i in range(start, stop):
        point, normal = row(probes.points, i), row(probes.normals, i)
        sight = plus(row(centre, 0), f32(-1), point)
        facing = dot(sight, normal) / np.sqrt(dot(sight, sight))
        u, v, depth = project(projection, point[0], point[1], point[2])
        if not (facing > P[1] and depth > 0 and 0 < u < width and 0 < v < height):
            continue
        if (depth - f32(3) * probes.pixels[i] / facing) * bilinear(shown, u * zoom, v * zoom) > 1:
            continue
        across = times(probes.radii[i], _tangent(normal))
        a, b = _moved(projection, u, v, depth, across), _moved(projection, u, v, depth, cross(normal, across))
        du, dv = _moved(projection, u, v, depth, times(probes.steps[i], normal))
        wide, tall = (MIDDLE * abs(du) + abs(a[0]) + abs(b[0]) + 1), (MIDDLE * abs(dv) + abs(a[1]) + abs(b[1]) + 1)
        if not (wide < u < width - wide and tall < v < height - tall):
            continue
        lanes = counting_from(-MIDDLE)
        weight = min(probes.pixels[i] * f32(focal) / depth, f32(1)) * min((facing - P[1]) * P[4], f32(1))
        scale = _window(image, lanes * du + (u - 0.5), lanes * dv + (v - 0.5), a, b, taps, P) * weight
        score = load(scores, i * WIDTH)
        for k in range(_TAPS):
            at = (i * _TAPS + k) * WIDTH
            value, before = load(taps, k * WIDTH) * scale, load(sums, at)
            score = score + value * before
            store(sums, at, before + value)
        store(scores, i * WIDTH, score)
        weights[i] += weight


@kernel
def _outline(
    start: int, stop: int, probes: Probes, projection: Float32, centre: Float32, shown: Float32, colours: UInt8,
    faces: Int32, starts: Int32, edges: Int32, planes: Float32, scores: Float32, P: Float32
) -> None:  # fmt: skip
    """For vertices on the mesh's outline, add the photo's contrast across each place to `scores` (n, WIDTH)."""
    contrast, zoom = np.empty(WIDTH, f32), f32(shown.shape[1] / colours.shape[1])
    for i in range(start, stop):
        point, normal = row(probes.points, i), row(probes.normals, i)
        sight = plus(row(centre, 0), f32(-1), point)
        grazing = 1 - abs(dot(sight, normal)) / np.sqrt(dot(sight, sight)) / P[2]
        u, v, depth = project(projection, point[0], point[1], point[2])
        if not (grazing > 0 and depth > 0 and 8 < u < colours.shape[1] - 8 and 8 < v < colours.shape[0] - 8):
            continue
        towards = 0
        for slot in range(starts[i], starts[i + 1]):
            towards += dot(sight, row(planes, edges[slot] // 3)) > 0
        if towards == 0 or towards == starts[i + 1] - starts[i]:
            continue
        du, dv = _moved(projection, u, v, depth, times(probes.steps[i], normal))
        out = 2.0 / (np.hypot(du, dv) + 1e-9)
        if (depth + 25 * probes.pixels[i]) * bilinear(shown, (u + out * du) * zoom, (v + out * dv) * zoom) > 1:
            continue
        contrast[:] = 0
        for channel in range(3):
            plane = colours[..., channel]
            last = bilinear(plane, u - WIDTH / 2 * du, v - WIDTH / 2 * dv)
            for k in range(WIDTH):
                value = bilinear(plane, u + (k + 1 - WIDTH / 2) * du, v + (k + 1 - WIDTH / 2) * dv)
                contrast[k], last = contrast[k] + (value - last) ** 2, value
        found = load(contrast, 0)
        store(scores, i * WIDTH, load(scores, i * WIDTH) + _root(found / (total(found) + P[3]), contrast, 0) * grazing)


def gather(plates: Sequence[Plate], photos: Sequence[Matchable], probes: Probes, faces: Int32, fan, planes) -> tuple[Float32, Float32]:
    """The scores (n, WIDTH) from the photos' agreement, and from their outlines."""
    count = len(probes.points)
    sums, weights = np.zeros(count * _TAPS * WIDTH, f32), np.zeros(count, f32)
    agreement, outlines = np.zeros((2, count * WIDTH), f32)

    def shown_in(index: int) -> Float32:
        view = photos[index].view
        small = view.within(view.width * view.height / 4)
        return np.where(plates[index].ignored(small), f32(1e30), rasterise(probes.points, faces, small)[0])

    for photo, shown in zip(photos, few_at_a_time(shown_in, range(len(photos))), strict=True):
        camera = probes, photo.view.projection.astype(f32), photo.view.centre[None].astype(f32)
        spread(_correlate, count, *camera, photo.view.focal, shown, addresses([photo.detail]), photo.view.height, sums, weights, agreement, P)
        spread(_outline, count, *camera, shown, photo.colours, faces, *fan, planes, outlines, P)
    return agreement.reshape(count, -1) / (weights[:, None] + f32(0.3)), outlines.reshape(count, -1)
