"""Moves the vertices until the photos agree on the faces around each, and keeps flat parts flat and creases sharp."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..camera.maps import Plate
from ..camera.view import View
from ..core.gather import fine_detail, interpolate
from ..core.kernels import f32, inline, kernel, project
from ..core.raster import rasterise
from ..core.simd import WIDTH, fill, least, load, most, store, total
from ..core.threads import each, few_at_a_time, spread
from ..core.values import Array
from ..core.vectors import Vector, cross, dot, plus, row
from .topology import fans, opposites, vertex_normals

_TAPS = 40
P = np.array([2.0, 0.1, 0.7, 0.25, 0.3, 1.0, 0.2, 0.5, 0.15], f32)
Q = dict(rounds=8, inner=2, filt=2)


class Photos(NamedTuple):
    pixels: Array  # each one's fine detail, end to end
    layouts: Array  # (n, 2) int32: its start there, and its width
    cameras: Array  # (n, 14) float32: its projection, with pixel centres at whole numbers; its last pixel


@kernel
def _enlist(
    photo: int, vertices: Array, normals: Array, projection: Array, centre: Array, focal: float, limit: Array,
    chosen: Array, weights: Array,
) -> None:  # fmt: skip
    """Put a photo on the list of each vertex that it sees better than the worst one there."""
    for i in range(len(vertices)):
        column, line, depth = project(projection, vertices[i, 0], vertices[i, 1], vertices[i, 2])
        if not (depth > 0 and 2 <= column < limit.shape[1] - 2 and 2 <= line < limit.shape[0] - 2):
            continue
        sight = plus(row(centre, 0), -1.0, row(vertices, i))
        facing = dot(sight, row(normals, i)) / np.sqrt(dot(sight, sight))
        if facing > P[8] and depth * limit[int(line), int(column)] < 1:
            worst, weight = 0, np.sqrt(facing) * focal / depth
            for k in range(WIDTH):
                worst = k if weights[i, k] < weights[i, worst] else worst
            if weight > weights[i, worst]:
                chosen[i, worst], weights[i, worst] = photo, weight


def _choose(plates: Sequence[Plate], views: Sequence[View], vertices: Array, faces: Array) -> tuple[Array, Array]:
    """For each vertex the WIDTH photos that see it best, and about their pixels per unit of length, or 0."""
    chosen, weights = np.zeros((len(vertices), WIDTH), np.int32), np.zeros((len(vertices), WIDTH), f32)
    normals = vertex_normals(vertices, faces)

    def limit_of(photo: int) -> tuple[View, Array]:
        small = views[photo].within(views[photo].width * views[photo].height / 4)
        inverse = rasterise(vertices, faces, small)[0]
        limit = cv2.blur(inverse, (3, 3)) * f32(1 - 3 / small.focal)
        return small, np.where(plates[photo].ignored(small), f32(np.inf), limit)

    for photo, (small, limit) in enumerate(few_at_a_time(limit_of, range(len(views)))):
        _enlist(photo, vertices, normals, small.projection, small.centre[None], views[photo].focal, limit, chosen, weights)
    return chosen, weights


@inline
def _along(camera: Array, at: int, step: Vector) -> Any:
    return load(camera, at) * step[0] + load(camera, at + WIDTH) * step[1] + load(camera, at + 2 * WIDTH) * step[2]


@inline
def _shift(camera: Array, u: Any, v: Any, shrink: Any, step: Vector) -> tuple[Any, Any]:
    """How far a small step in the world moves the pixel (u, v)."""
    deeper = _along(camera, 8 * WIDTH, step)
    return (_along(camera, 0, step) - u * deeper) * shrink, (_along(camera, 4 * WIDTH, step) - v * deeper) * shrink


@inline
def _sample(
    vertex: int, probe: Vector, vertices: Array, faces: Array, around: Array, camera: Array, pixels: Array,
    layout: Array, values: Array, slopes: Array,
) -> int:  # fmt: skip
    """Fill in the photos' values at points on the vertex's faces, and their change along `probe`. Returns how many."""
    here, count = row(vertices, vertex), 0
    shrink = fill(1) / most(_along(camera, 8 * WIDTH, here) + load(camera, 11 * WIDTH), 1e-9)
    u = (_along(camera, 0, here) + load(camera, 3 * WIDTH)) * shrink
    v = (_along(camera, 4 * WIDTH, here) + load(camera, 7 * WIDTH)) * shrink
    (du, dv), right, bottom = _shift(camera, u, v, shrink, probe), load(camera, 12 * WIDTH), load(camera, 13 * WIDTH)
    for edge in around[: _TAPS // 4]:
        face, corner = divmod(edge, 3)
        au, av = _shift(camera, u, v, shrink, plus(row(vertices, faces[face, (corner + 1) % 3]), -1.0, here))
        bu, bv = _shift(camera, u, v, shrink, plus(row(vertices, faces[face, (corner + 2) % 3]), -1.0, here))
        for a, b in ((0.2, 0.2), (0.6, 0.0), (0.42, 0.42), (1.0, 0.0)):
            x, y = u + au * a + bu * b, v + av * a + bv * b
            before = interpolate(pixels, layout, least(most(x - du, 0), right), least(most(y - dv, 0), bottom))
            after = interpolate(pixels, layout, least(most(x + du, 0), right), least(most(y + dv, 0), bottom))
            store(values, count * WIDTH, before + after)
            store(slopes, count * WIDTH, after - before)
            count += 1
    return count


@inline
def _centred(values: Array, count: int) -> Any:
    """Take away each lane's mean. Returns its variance."""
    mean = square = fill(0)
    for k in range(count):
        mean = mean + load(values, k * WIDTH)
    mean = mean * (1 / count)
    for k in range(count):
        value = load(values, k * WIDTH) - mean
        store(values, k * WIDTH, value)
        square = square + value * value
    return square * (1 / count)


@inline
def _step(values: Array, slopes: Array, count: int, seen: Any, scratch: Array, P: Array) -> tuple[float, float]:
    """Gauss-Newton on the photos' normalised differences from their mean: the step in probes, and its weight."""
    store(scratch, 0, _centred(values, count) + 4 * P[0])
    _centred(slopes, count)
    for k in range(WIDTH):
        scratch[k] = f32(1) / np.sqrt(scratch[k])
    scale, weights = load(scratch, 0), seen
    for _ in range(2):  # a photo that is unlike the others is blocked, or shows a highlight
        product = square = fill(0)
        for k in range(count):
            value = load(values, k * WIDTH) * scale
            others = total(value * weights) - value * weights
            product, square = product + value * others, square + others * others
        product = most(product, 0)
        alike = product * product / (square * count + 1e-9)
        weights = seen * (alike / (1 + P[1] - alike) + 1e-4)
    share, pull, stiffness = weights * (1 / total(weights)), fill(0), fill(0)
    for k in range(count):
        value, slope = load(values, k * WIDTH) * scale, load(slopes, k * WIDTH) * scale
        value, slope = value - total(value * share), slope - total(slope * share)
        near = (f32(0.6), f32(0.4), f32(0.16), f32(0))[k & 3]
        pull, stiffness = pull - value * slope * near, stiffness + slope * slope * near
    weight = total(stiffness * weights)
    return total(pull * weights) / (weight + f32(1e-6)), weight / count


@kernel
def _match(
    start: int, stop: int, vertices: Array, normals: Array, faces: Array, starts: Array, edges: Array, photos: Photos,
    chosen: Array, weights: Array, targets: Array, P: Array,
) -> None:  # fmt: skip
    """For each vertex, where along its normal the photos would have it, and how firmly: `targets` (n, 4)."""
    camera, layout, seen = np.empty(14 * WIDTH, f32), np.empty((2, WIDTH), np.int32), np.empty(WIDTH, f32)
    values, slopes = np.empty(_TAPS * WIDTH, f32), np.empty(_TAPS * WIDTH, f32)
    for i in range(start, stop):
        finest = f32(0)
        for lane in range(WIDTH):
            photo = chosen[i, lane]
            seen[lane] = weights[i, lane]
            finest = max(finest, seen[lane])
            layout[0, lane], layout[1, lane] = photos.layouts[photo, 0], photos.layouts[photo, 1]
            for k in range(14):
                camera[k * WIDTH + lane] = photos.cameras[photo, k]
        step = weight = f32(0)
        probe = plus((0.0, 0.0, 0.0), P[7] / max(finest, f32(1e-9)), row(normals, i))
        if total(load(seen, 0) > 0) > 1:
            around, share = edges[starts[i] : starts[i + 1]], load(seen, 0) * (1 / finest)
            count = _sample(i, probe, vertices, faces, around, camera, photos.pixels, layout, values, slopes)
            step, weight = _step(values, slopes, count, share * share, seen, P)
        step = min(max(step, -P[2] / P[7]), P[2] / P[7])
        targets[i, 0], targets[i, 1], targets[i, 2] = plus(row(vertices, i), step, probe)
        targets[i, 3] = weight / P[7] ** 2


@kernel
def _planes(start: int, stop: int, vertices: Array, faces: Array, normals: Array) -> None:
    """Each face's unit normal and twice its area."""
    for face in range(start, stop):
        a = row(vertices, faces[face, 0])
        normal = cross(plus(row(vertices, faces[face, 1]), -1.0, a), plus(row(vertices, faces[face, 2]), -1.0, a))
        area = np.sqrt(dot(normal, normal)) + 1e-30
        normals[face, 0], normals[face, 1], normals[face, 2] = normal[0] / area, normal[1] / area, normal[2] / area
        normals[face, 3] = area


@kernel
def _filter(start: int, stop: int, normals: Array, beside: Array, out: Array, P: Array) -> None:
    """Average each face's normal with those of its three neighbours, unless a crease lies between."""
    for face in range(start, stop):
        own = row(normals, face)
        mean = plus((0.0, 0.0, 0.0), 0.5 * normals[face, 3], own)
        for k in range(3):
            other = beside[face, k]
            if other >= 0:
                bend = (2 - 2 * dot(own, row(normals, other))) / P[3] ** 2
                mean = plus(mean, normals[other, 3] / (1 + bend), row(normals, other))
        length = np.sqrt(dot(mean, mean)) + 1e-30
        out[face, 0], out[face, 1], out[face, 2] = mean[0] / length, mean[1] / length, mean[2] / length
        out[face, 3] = normals[face, 3]


@kernel
def _move(
    start: int, stop: int, vertices: Array, faces: Array, starts: Array, edges: Array, planes: Array, targets: Array,
    moved: Array, normals: Array, P: Array,
) -> None:  # fmt: skip
    """Move each vertex onto its faces' filtered planes and towards its target, and even out its faces."""
    for i in range(start, stop):
        here, count = row(vertices, i), starts[i + 1] - starts[i]
        normal = pull = middle = (0.0, 0.0, 0.0)
        area = 1e-30
        for edge in edges[starts[i] : starts[i + 1]]:
            face, corner = divmod(edge, 3)
            a, b = row(vertices, faces[face, (corner + 1) % 3]), row(vertices, faces[face, (corner + 2) % 3])
            inward, plane = plus(plus(a, 1.0, b), -2.0, here), row(planes, face)
            normal, area = plus(normal, planes[face, 3], plane), area + planes[face, 3]
            pull, middle = plus(pull, dot(inward, plane) / (3 * count), plane), plus(middle, 0.5 / count, inward)
        length = np.sqrt(dot(normal, normal)) + 1e-30
        normal = plus((0.0, 0.0, 0.0), 1 / length, normal)
        slide = plus(middle, -dot(middle, normal), normal)
        firm = targets[i, 3] / (targets[i, 3] + P[4])
        step = plus(pull, firm * dot(plus(plus(row(targets, i), -1.0, here), -1.0, pull), normal), normal)
        moved[i, 0], moved[i, 1], moved[i, 2] = plus(plus(here, 1.0, step), P[6], slide)
        normals[i, 0], normals[i, 1], normals[i, 2] = normal


def read(plates: Sequence[Plate], views: Sequence[View]) -> Photos:
    details = list(each(lambda i: fine_detail(plates[i].read(views[i]).pixels), range(len(views))))
    to_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    cameras = np.array([[*(to_centres @ v.projection).ravel(), v.width - 1.01, v.height - 1.01] for v in views], f32)
    layouts = np.column_stack([np.cumsum([0, *(d.size for d in details[:-1])]), [v.width for v in views]])
    return Photos(np.concatenate(details, axis=None), layouts.astype(np.int32), cameras)


def refine(plates: Sequence[Plate], pixels: int, vertices: Array, faces: Array, photos=None, ch=None) -> Array:
    views = [plate.view.within(pixels) for plate in plates]
    photos, (chosen, weights) = photos or read(plates, views), ch or _choose(plates, views, vertices, faces)
    fan, beside = fans(faces, len(vertices)), (opposites(faces) // 3).reshape(-1, 3)
    normals, targets = vertex_normals(vertices, faces), np.empty((len(vertices), 4))
    vertices, moved = vertices.copy(), np.empty_like(vertices)
    planes, spare = np.empty((2, len(faces), 4), f32)
    for _ in range(Q["rounds"]):
        spread(_match, len(vertices), vertices, normals, faces, *fan, photos, chosen, weights, targets, P)
        for _ in range(Q["inner"]):
            spread(_planes, len(faces), vertices, faces, planes)
            for _ in range(Q["filt"]):
                spread(_filter, len(faces), planes, beside, spare, P)
                planes, spare = spare, planes
            spread(_move, len(vertices), vertices, faces, *fan, planes, targets, moved, normals, P)
            vertices, moved = moved, vertices
    global LAST
    LAST = targets
    return vertices
