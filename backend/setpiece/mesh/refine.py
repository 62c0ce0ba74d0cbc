"""Moves the vertices until the photos agree with them. Where they say little, faces flatten and creases sharpen."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..camera.maps import Plate
from ..core.arrays import Float32, Float64, Int32
from ..core.kernels import f32, inline, kernel, project
from ..core.simd import WIDTH, load, store
from ..core.threads import spread
from ..core.vectors import Vector, cross, dot, mix, plus, row, times
from . import evidence
from .evidence import MIDDLE, Probes
from .topology import fans, opposites, vertex_normals

P = np.array([0.35, 1.0, 0.005, 0.75, 0.15, 0.02, 0.3], f32)
Q = dict(steps=(1.5, 1.0), every=2, beta=0.6, cs=0, moves=30, filt=8, blur=2, out=2.0, pre=4, rad=0.6, thr=0, pow=1, ob=2)


@kernel
def _closest(points: Float32, normals: Float32, projection: Float64, centre: Float64, size: Float64, pixels: Float32) -> None:
    """Lower `pixels` to the size of one photo's pixels, at the points that face it. `size` ends with its focal length."""
    for i in range(len(points)):
        u, v, depth = project(projection, points[i, 0], points[i, 1], points[i, 2])
        if depth > 0 and 0 < u < size[0] and 0 < v < size[1]:
            behind = dot(plus(row(centre, 0), -1.0, row(points, i)), row(normals, i)) < 0
            pixels[i] = min(pixels[i], depth / size[2] * (1 + behind))


@kernel
def _blur(start: int, stop: int, scores: Float32, corners: Int32, starts: Int32, edges: Int32, out: Float32) -> None:
    """Average each vertex's WIDTH scores with those of its neighbours."""
    for i in range(start, stop):
        mean = load(scores, i * WIDTH)
        for slot in range(starts[i], starts[i + 1]):
            edge = edges[slot]
            mean = mean + load(scores, corners[edge - 2 if edge % 3 == 2 else edge + 1] * WIDTH)
        store(out, i * WIDTH, mean * (1 / (starts[i + 1] - starts[i] + 1)))


@kernel
def _planes(start: int, stop: int, vertices: Float32, faces: Int32, planes: Float32) -> None:
    """Each face's unit normal and twice its area."""
    for face in range(np.uint32(start), np.uint32(stop)):
        a, b, c = _corners(vertices, faces, face)
        normal = cross(plus(b, f32(-1), a), plus(c, f32(-1), a))
        area = np.sqrt(dot(normal, normal)) + f32(1e-30)
        planes[face, 0], planes[face, 1], planes[face, 2] = times(f32(1) / area, normal)
        planes[face, 3] = area


@inline
def _corners(vertices: Float32, faces: Int32, face: int) -> tuple[Vector, Vector, Vector]:
    a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
    return row(vertices, a), row(vertices, b), row(vertices, c)


@kernel
def _shares(start: int, stop: int, planes: Float32, beside: Int32, shares: Float32, P: Float32) -> None:
    """How much each face's three neighbours and itself count in its normal: by area, and little across a crease."""
    for face in range(np.uint32(start), np.uint32(stop)):
        shares[face, 3] = mass = f32(0.3) * planes[face, 3]
        for k in range(3):
            other = np.uint32(beside[face, k])
            bend = (f32(1) - dot(row(planes, face), row(planes, other))) * (f32(2) / P[0] ** 2)
            shares[face, k] = planes[other, 3] / (f32(1) + bend) ** 2
            mass += shares[face, k]
        for k in range(4):
            shares[face, k] *= f32(1) / mass


@kernel
def _filter(start: int, stop: int, planes: Float32, beside: Int32, shares: Float32, momentum: float, out: Float32) -> None:
    """One step of averaging the faces' normals."""
    for face in range(np.uint32(start), np.uint32(stop)):
        mean = times(shares[face, 3], row(planes, face))
        for k in range(3):
            mean = plus(mean, shares[face, k], row(planes, np.uint32(beside[face, k])))
        out[face, 0], out[face, 1], out[face, 2] = mix(f32(1) + momentum, mean, -momentum, row(out, face))


@kernel
def _centres(start: int, stop: int, vertices: Float32, faces: Int32, planes: Float32, out: Float32) -> None:
    """Each face's unit normal and its centre, side by side."""
    for face in range(np.uint32(start), np.uint32(stop)):
        (a, b, c), normal = _corners(vertices, faces, face), row(planes, face)
        out[face, 0], out[face, 1], out[face, 2] = times(f32(1) / (np.sqrt(dot(normal, normal)) + f32(1e-30)), normal)
        out[face, 3], out[face, 4], out[face, 5] = times(f32(1 / 3), plus(plus(a, f32(1), b), f32(1), c))


@inline
def _force(scores: Float32, i: int, place: float) -> tuple[float, float]:
    """The slope of a vertex's scores at a place between its lanes, and how firmly they hold it."""
    k = min(max(int(place + f32(0.5)), 1), WIDTH - 2)
    below, here, above = scores[i, k - 1], scores[i, k], scores[i, k + 1]
    bend = f32(2) * here - below - above
    slope = f32(0.5) * (above - below) - bend * (place - f32(k)) if abs(place - f32(k)) < 1 else f32(0)
    return slope, max(bend, f32(2) * abs(slope))


@kernel
def _move(
    start: int, stop: int, vertices: Float32, starts: Int32, around: Int32, faces: Float32, probes: Probes,
    scores: Float32, fused: Float32, moved: Float32, P: Float32,
) -> None:  # fmt: skip
    """Move each vertex onto its faces' filtered planes and up its scores. `moved` comes with the places before last."""
    for i in range(np.uint32(start), np.uint32(stop)):
        here, share, normal = row(vertices, i), f32(1 / (starts[i + 1] - starts[i])), row(probes.normals, i)
        pull = middle = mean = (f32(0), f32(0), f32(0))
        for slot in range(starts[i], starts[i + 1]):
            face = np.uint32(around[np.uint32(slot)])
            inward, plane = plus((faces[face, 3], faces[face, 4], faces[face, 5]), f32(-1), here), row(faces, face)
            pull, middle = plus(pull, dot(inward, plane) * share, plane), plus(middle, share, inward)
            mean = plus(mean, share, plane)
        bend = min(np.sqrt(max(f32(1) - dot(mean, mean), f32(0))) / P[6] + P[5], f32(1))
        step = plus(plus(pull, P[4], plus(middle, -dot(middle, normal), normal)), P[3], plus(here, f32(-1), row(moved, i)))
        place = dot(plus(here, f32(-1), row(probes.points, i)), normal) / probes.steps[i] + f32(MIDDLE)
        slope, firm = _force(scores, i, place)
        strayed = dot(plus(here, f32(-1), row(fused, i)), normal)
        firm = (firm * P[1] + P[2]) * bend
        lift = ((slope * P[1] * probes.steps[i] - P[2] * strayed) * bend - firm * dot(step, normal)) / (f32(1) + firm)
        moved[i, 0], moved[i, 1], moved[i, 2] = plus(plus(here, f32(1), step), lift, normal)


def refine(plates: Sequence[Plate], pixels: int, vertices: Float64, cells: Float64, faces: Int32, photos=None) -> Float64:
    photos, count = photos or evidence.read(plates, pixels), len(vertices)
    fan, twin = fans(faces, count), opposites(faces)
    beside = (np.where(twin < 0, np.arange(len(twin)), twin) // 3).astype(np.int32).reshape(-1, 3)
    fused, sizes = vertices.astype(f32), (4 * cells).astype(f32)
    points, normals = fused.copy(), vertex_normals(vertices, faces).astype(f32)
    for view in (photo.view for photo in photos):
        _closest(points, normals, view.projection, view.centre[None], np.array([view.width, view.height, view.focal]), sizes)
    radii = (Q["rad"] * cells).clip(1.3 * sizes, 3 * sizes).astype(f32)

    around = fan[1] // 3

    def settle(probes: Probes, scores: Float32, moves: int) -> Float32:
        points, moved = probes.points.copy(), probes.points.copy()
        planes, spare, shares = np.zeros((3, len(faces), 4), f32)
        centres = np.empty((len(faces), 6), f32)
        for move in range(moves):
            if move % Q["every"] == 0:
                spread(_planes, len(faces), points, faces, planes)
                spread(_shares, len(faces), planes, beside, shares, P)
                for turn in range(Q["filt"]):
                    spread(_filter, len(faces), planes, beside, shares, f32(Q["beta"] * (turn > 0)), spare)
                    planes, spare = spare, planes
            spread(_centres, len(faces), points, faces, planes, centres)
            spread(_move, count, points, fan[0], around, centres, probes, scores, fused, moved, P)
            points, moved = moved, points
        return points

    points = settle(Probes(points, normals, sizes, radii, sizes), np.zeros((count, WIDTH), f32), Q["pre"])
    for step in Q["steps"]:
        probes = Probes(points, vertex_normals(points, faces).astype(f32), sizes, radii, np.maximum(sizes, Q["cs"] * cells).astype(f32) * f32(step))
        planes = np.empty((len(faces), 4), f32)
        spread(_planes, len(faces), points, faces, planes)
        agreement, outlines = evidence.gather(plates, photos, probes, faces, fan, planes)
        def blur(scores, n):
            spare = np.empty_like(scores)
            for _ in range(n):
                spread(_blur, count, scores.ravel(), faces.ravel(), *fan, spare.ravel())
                scores, spare = spare, scores
            return scores
        a = blur(agreement, Q["blur"])
        scores = np.maximum(a - f32(Q["thr"]), 0) ** Q["pow"] + f32(Q["out"]) * blur(outlines, Q["ob"])
        points = settle(probes, scores, Q["moves"])
    return points.astype(np.float64)
