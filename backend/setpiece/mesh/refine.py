"""Moves the vertices until the photos agree with them. Where they say little, faces flatten and creases sharpen.

The photos are asked a few times. Between those, many cheap steps filter the faces' normals and fit the vertices to the
filtered planes (Sun et al. 2007), against the pull of the photos' evidence.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..camera.maps import Plate
from ..core.arrays import Float32, Floats, Int32, Ints
from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH
from ..core.threads import spread
from ..core.vectors import Vector, cross, dot, mix, plus, row, times
from .evidence import MIDDLE, Evidence, Probes, Scores
from .topology import Adjacency


class Round(NamedTuple):
    spacing: float  # of the places that are tried, in pixels
    moves: int
    crease: float  # radians between two faces at which they count a quarter in each other's normals


# The first round asks no photo. Bumps go while the crease is wide, and true creases then sharpen.
FIRST, ROUNDS = Round(1, 4, 0.4), (Round(1.5, 18, 0.4), Round(1.2, 18, 0.3), Round(0.8, 18, 0.25))
FILTER_STEPS = 8  # for every two moves
# Evidence that is not certain counts in proportion to the bend around its vertex, up to BENT radians. So it shapes
# detail, and its noise does not ripple what is flat. FLAT of it is left there, which moves a whole face.
BENT, FLAT = 0.45, 0.01
EVIDENCE = 2.0  # its weight, against 1 for the planes
# Built things are mostly plumb or level. Where the photos are not certain, a face whose sine to either is under LEAN
# aims this share of the way there. The pulls cancel within a large face, so only narrow ones turn, such as risers.
GRAVITY, LEAN = 0.35, 0.5
ANCHOR = 0.005  # the weight of the fused surface
SLIDE = 0.15  # of the way to the middle of its faces, which keeps them well shaped
MOMENTUM, FILTER_MOMENTUM = 0.75, 0.6  # with these, a change spreads several times as far in as many steps

PIECE = 100_000  # faces: fewer are not worth a thread
ONE = f32(1)
u32: Any = np.uint32  # an index that cannot be negative spares a test


@inline
def _corners(vertices: Float32, faces: Int32, face: int) -> tuple[Vector, Vector, Vector]:
    a, b, c = u32(faces[face, 0]), u32(faces[face, 1]), u32(faces[face, 2])
    return row(vertices, a), row(vertices, b), row(vertices, c)


@kernel
def _planes(start: int, stop: int, vertices: Float32, faces: Int32, planes: Float32) -> None:
    """`planes` (m, 4): each face's unit normal and twice its area."""
    for face in range(u32(start), u32(stop)):
        a, b, c = _corners(vertices, faces, face)
        normal = cross(plus(b, -ONE, a), plus(c, -ONE, a))
        area = np.sqrt(dot(normal, normal)) + f32(1e-30)
        planes[face, 0], planes[face, 1], planes[face, 2] = times(ONE / area, normal)
        planes[face, 3] = area


@kernel
def _shares(start: int, stop: int, planes: Float32, beside: Int32, crease: float, shares: Float32) -> None:
    """`shares` (m, 4): what each face's three neighbours and itself count in its normal."""
    for face in range(u32(start), u32(stop)):
        shares[face, 3] = mass = f32(0.3) * planes[face, 3]
        for k in range(3):
            other = u32(beside[face, k])
            bend = (ONE - dot(row(planes, face), row(planes, other))) * f32(2 / crease**2)
            shares[face, k] = planes[other, 3] / (ONE + bend) ** 2
            mass += shares[face, k]
        for k in range(4):
            shares[face, k] *= ONE / mass


@kernel
def _filter(
    start: int, stop: int, planes: Float32, beside: Int32, shares: Float32, momentum: float, out: Float32
) -> None:
    """One step of averaging the normals. `out` (m, 4) comes with those of the step before."""
    for face in range(u32(start), u32(stop)):
        mean = times(shares[face, 3], row(planes, face))
        for k in range(3):
            mean = plus(mean, shares[face, k], row(planes, u32(beside[face, k])))
        out[face, 0], out[face, 1], out[face, 2] = mix(ONE + momentum, mean, -momentum, row(out, face))


@inline
def _squared(normal: Vector, share: float) -> Vector:
    """Turned by up to this share of the way to plumb or level, if it is near either."""
    up = normal[2] ** 2 / (dot(normal, normal) + f32(1e-30))
    plumb, level = max(ONE - up * f32(1 / LEAN**2), f32(0)), max(ONE - (ONE - up) * f32(1 / LEAN**2), f32(0))
    return normal[0] * (ONE - share * level), normal[1] * (ONE - share * level), normal[2] * (ONE - share * plumb)


@kernel
def _targets(
    start: int, stop: int, vertices: Float32, faces: Int32, planes: Float32, doubt: Float32, targets: Float32
) -> None:
    """`targets` (m, 6): each face's filtered unit normal, squared by its `doubt` (m,), and its centre."""
    for face in range(u32(start), u32(stop)):
        (a, b, c), normal = _corners(vertices, faces, face), _squared(row(planes, face), doubt[face])
        shrink = ONE / (np.sqrt(dot(normal, normal)) + f32(1e-30))
        targets[face, 0], targets[face, 1], targets[face, 2] = times(shrink, normal)
        targets[face, 3], targets[face, 4], targets[face, 5] = times(f32(1 / 3), plus(plus(a, ONE, b), ONE, c))


@inline
def _force(scores: Float32, i: int, place: float) -> tuple[float, float]:
    """The slope of a vertex's scores at a place between its lanes, and how firmly they hold it."""
    k = min(max(int(place + f32(0.5)), 1), WIDTH - 2)
    below, here, above = scores[i, k - 1], scores[i, k], scores[i, k + 1]
    bend = f32(2) * here - below - above
    slope = f32(0.5) * (above - below) - bend * (place - f32(k)) if abs(place - f32(k)) < 1 else f32(0)
    return f32(EVIDENCE) * slope, f32(EVIDENCE) * max(bend, f32(2) * abs(slope))


@kernel
def _move(
    start: int, stop: int, vertices: Float32, mesh: Adjacency, targets: Float32, probes: Probes, scores: Scores,
    fused: Float32, moved: Float32,
) -> None:  # fmt: skip
    """Move each vertex onto its faces' targets and up its scores. `moved` comes with the places before."""
    for i in range(u32(start), u32(stop)):
        here, normal, share = row(vertices, i), row(probes.normals, i), ONE / f32(mesh.starts[i + 1] - mesh.starts[i])
        pull = middle = mean = (f32(0), f32(0), f32(0))
        for slot in range(u32(mesh.starts[i]), u32(mesh.starts[i + 1])):
            face = u32(mesh.around[slot])
            inward, plane = plus((targets[face, 3], targets[face, 4], targets[face, 5]), -ONE, here), row(targets, face)
            pull, middle = plus(pull, dot(inward, plane) * share, plane), plus(middle, share, inward)
            mean = plus(mean, share, plane)
        step = plus(pull, f32(SLIDE), plus(middle, -dot(middle, normal), normal))
        step = plus(step, f32(MOMENTUM), plus(here, -ONE, row(moved, i)))
        bend = min(np.sqrt(max(ONE - dot(mean, mean), f32(0))) * f32(1 / BENT) + f32(FLAT) + scores.certainty[i], ONE)
        place = dot(plus(here, -ONE, row(probes.points, i)), normal) / probes.steps[i] + f32(MIDDLE)
        slope, firm = _force(scores.places, i, place)
        force = slope * probes.steps[i] - f32(ANCHOR) * dot(plus(here, -ONE, row(fused, i)), normal)
        firm = (firm + f32(ANCHOR)) * bend
        lift = (force * bend - firm * dot(step, normal)) / (ONE + firm)
        moved[i, 0], moved[i, 1], moved[i, 2] = plus(plus(here, ONE, step), lift, normal)


def _settled(mesh: Adjacency, probes: Probes, scores: Scores, fused: Float32, how: Round) -> Float32:
    points, moved, count = probes.points.copy(), probes.points.copy(), len(mesh.faces)
    (planes, spare, shares), targets = np.zeros((3, count, 4), f32), np.empty((count, 6), f32)
    doubt = f32(GRAVITY) * (1 - scores.certainty[mesh.faces[:, 0]])
    for move in range(how.moves):
        if move % 2 == 0:
            spread(_planes, count, points, mesh.faces, planes, least=PIECE)
            spread(_shares, count, planes, mesh.beside, how.crease, shares, least=PIECE)
            for step in range(FILTER_STEPS):
                spread(
                    _filter, count, planes, mesh.beside, shares, f32(FILTER_MOMENTUM * (step > 0)), spare, least=PIECE
                )
                planes, spare = spare, planes
        spread(_targets, count, points, mesh.faces, planes, doubt, targets, least=PIECE)
        spread(_move, len(points), points, mesh, targets, probes, scores, fused, moved, least=PIECE // 4)
        points, moved = moved, points
    return points


def refine(plates: Sequence[Plate], pixels: int, vertices: Floats, cells: Floats, faces: Ints) -> Floats:
    """New places for the vertices, whose cells have these sizes, from the plates at about so many pixels."""
    fused, mesh = vertices.astype(f32), Adjacency.of(faces, len(vertices))
    evidence = Evidence(plates, pixels, mesh, fused, cells.astype(f32))
    nothing = Scores(np.zeros((len(fused), WIDTH), f32), np.zeros(len(fused), f32))
    points = _settled(mesh, evidence.probes(fused, FIRST.spacing), nothing, fused, FIRST)
    for how in ROUNDS:
        probes = evidence.probes(points, how.spacing)
        points = _settled(mesh, probes, evidence.scores(probes), fused, how)
    return points.astype(np.float64)
