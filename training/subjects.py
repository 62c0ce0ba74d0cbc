"""Seeded scenes of what is hard to match, seen from far apart: props, stairs, woods and furniture."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from setpiece.camera.view import View
from setpiece.core.arrays import Float64

from . import shapes
from .scenes import SIZES, VIEWS, Builder, Scene, around, backdrop, looking, room, spread
from .shapes import BOX, RING, ROD

UP = np.array([0, 0, 1.0])


def _finish(builder: Builder, size: float) -> int:
    """A prop's material, which is often dark."""
    rng = builder.rng
    return builder.material(size=size, brightness=spread(rng, 0.01, 0.15) if rng.random() < 0.35 else None)


def _prop(builder: Builder, foot: Float64, size: float) -> None:
    """A few bodies, with fittings, hoses and straps on them."""
    rng, paints = builder.rng, [_finish(builder, size * spread(builder.rng, 0.3, 1.5)) for _ in range(5)]
    bodies = (shapes.carving, shapes.carving, shapes.carving, shapes.cushion, shapes.vase, shapes.rock, lambda _: BOX)
    builder.add(shapes.vase(rng), foot + UP * size / 4, size * rng.uniform([0.1, 0.1, 0.5], 0.5), paints[0])
    for _ in range(rng.integers(1, 5)):
        centre = foot + size * rng.normal([0, 0, 0.55], [0.13, 0.13, 0.17])
        extent, paint = size * rng.uniform(0.25, 0.65) * 2 ** rng.uniform(-0.5, 0.3, 3), rng.choice(paints)
        builder.add(bodies[rng.integers(len(bodies))](rng), centre, extent, paint, rng.normal(0, 0.8, 3))
        skin = builder.parts[-1][0]
        for place in skin[rng.integers(len(skin), size=rng.integers(7))]:
            span = size * spread(rng, 0.03, 0.2) * 2 ** rng.uniform(-1.5, 0.7, 3)
            builder.add((BOX, ROD, RING)[rng.integers(3)], place, span, rng.choice(paints), rng.normal(0, 1, 3))
        for _ in range(rng.integers(4)):
            thin, place = (shapes.hose, shapes.strap)[rng.integers(2)](rng), centre + rng.normal(0, 0.1 * size, 3)
            builder.add(thin, place, extent.max() * rng.uniform(0.8, 1.5), rng.choice(paints), rng.normal(0, 1, 3))


def _flight(builder: Builder, top: Float64, width: float, rise: float, steps: int, all_round: bool) -> None:
    """Steps that go down from `top` towards -Y, or to every side."""
    rng, stone = builder.rng, builder.material(0.2, spread(builder.rng, 3, 15) * rise)
    tread, nosing = rise * rng.uniform(1.2, 2.8), rng.random() < 0.35
    risers = builder.material() if rng.random() < 0.2 else stone
    for step in range(steps):
        span = np.array([width + 2 * tread * step * all_round, width + 2 * tread * step, rise])
        builder.add(BOX, top - [0, 0, rise * (step + 0.5)], span, risers)
        if nosing:
            builder.add(BOX, top - [0, 0, rise * (step + 0.1)], span * [1, 1, 0.22] + [rise / 3, rise / 3, 0], stone)
    if not all_round and rng.random() < 0.6:
        iron, thick, across = _finish(builder, 1), rise * spread(rng, 0.1, 0.5), rng.uniform(-0.5, 0.5) * width
        posts = top + np.arange(steps)[:, None] * [0, -tread, -rise] + [across, -width / 2, 2.5 * rise]
        for post in posts[:: rng.integers(1, 4)]:
            builder.add(ROD, post, [thick, thick, 5 * rise], iron)
        rail, lean = [1.5 * thick, 1.5 * thick, steps * np.hypot(tread, rise)], [-np.arctan2(tread, rise), 0, 0]
        builder.add(ROD, posts.mean(0) + UP * 2.5 * rise, rail, iron, lean)


def _tree(builder: Builder, foot: Float64, height: float, leaves: int, bark: int) -> None:
    rng = builder.rng
    builder.add(ROD, foot + UP * height / 3, [height / 25, height / 25, height / 1.5], bark, rng.normal(0, 0.1, 3))
    builder.add(shapes.crown(rng), foot + UP * height * 0.65, height * rng.uniform(0.6, 1, 3), leaves)


def _chair(builder: Builder, foot: Float64, paint: int) -> None:
    rng = builder.rng
    turn, leg, slats = np.array([0, 0, rng.uniform(0, 7)]), spread(rng, 0.015, 0.05), rng.integers(1, 6)
    parts = [([0, 0, 0.45], [0.45, 0.45, 0.04]), ([0, 0.2, 0.9], [0.45, 0.03, rng.uniform(0.05, 0.3)])]
    parts += [([x, y, 0.22], [leg, leg, 0.45]) for x in (-0.2, 0.2) for y in (-0.2, 0.2)]
    parts += [([x, 0.2, 0.68], [leg, leg, 0.45]) for x in np.linspace(-0.2, 0.2, slats + 1)]
    for centre, span in parts:
        builder.add(BOX, foot + Rotation.from_rotvec(turn).apply(centre), span, paint, turn)


def _orbit(rng: Generator, eye: Float64, target: Float64, zoom: float, degrees: float) -> tuple[View, ...]:
    """Cameras that go round the target, so many degrees apart, at one height or at two."""
    width, height = SIZES[rng.integers(len(SIZES))]
    step, distance = np.radians(degrees), np.linalg.norm(eye - target)
    level = np.cross(eye - target, [0, 0, 1])
    lifts = rng.normal(0, 0.1, VIEWS) + rng.choice([0, 0.4, 0.8]) * (np.arange(VIEWS) % 2)
    turns = Rotation.from_rotvec(np.outer(np.arange(VIEWS) - VIEWS // 2 + rng.normal(0, 0.15, VIEWS), [0, 0, step]))
    turns = turns * Rotation.from_rotvec(np.outer(lifts * step, level / np.linalg.norm(level)))
    eyes = target + turns.apply(eye - target) * np.exp(rng.normal(0, spread(rng, 0.01, 0.12), (VIEWS, 1)))
    aims = target + rng.normal(0, spread(rng, 0.01, 0.08) * distance / zoom, (VIEWS, 3))
    focal, roll = max(width, height) * zoom, rng.normal(0, spread(rng, 0.01, 0.1), VIEWS)
    return tuple(looking(eyes[i], aims[i], width, height, focal, roll[i]) for i in range(VIEWS))


def _lit(builder: Builder, views: tuple[View, ...], reach: float, outdoors: bool) -> Scene:
    """Under a distant lamp whose shadows cover `reach` metres around the origin."""
    rng = builder.rng
    lamp = looking(around(rng, 1.5 * reach, rng.uniform(0.4, 1.3)), np.zeros(3), 384, 384, 280)
    return builder.scene(lamp, rng.uniform(0.2, 0.85), backdrop(rng, outdoors), views)


def prop(builder: Builder) -> Scene:
    """On steps, on a floor or in the background."""
    rng, floor = builder.rng, 0.0
    builder.plainness *= 0.7
    _prop(builder, np.zeros(3), 1)
    if (setting := rng.random()) < 0.4:
        rise, steps = spread(rng, 0.04, 0.2), int(rng.integers(1, 6))
        _flight(builder, np.zeros(3), rng.uniform(0.6, 1.5), rise, steps, rng.random() < 0.6)
        floor = -rise * steps
    if setting < 0.85:
        builder.add(BOX, [0, 0, floor - 0.05], [*[spread(rng, 3, 40)] * 2, 0.1], builder.material(0.25, 1.5))
        for _ in range(rng.integers(5)):
            builder.thing(around(rng, rng.uniform(0.8, 3), 0) + UP * floor, spread(rng, 0.2, 0.8))
    zoom, target = spread(rng, 0.85, 2.5), np.array([0, 0, rng.uniform(0.35, 0.6)])
    eye = target + around(rng, zoom * spread(rng, 1.1, 2.2), rng.uniform(0.05, 0.7))
    return _lit(builder, _orbit(rng, eye, target, zoom, spread(rng, 7, 24)), 2.5, setting < 0.85 and rng.random() < 0.6)


def stairs(builder: Builder) -> Scene:
    """A flight up to a front with mouldings and columns."""
    rng = builder.rng
    width, steps, rise = rng.uniform(2, 7), int(rng.integers(3, 16)), rng.uniform(0.12, 0.2)
    top, stone = np.array([0, 0, steps * rise]), builder.material(0.25, 2.5)
    builder.add(BOX, [0, 0, -0.05], [*[spread(rng, 40, 200)] * 2, 0.1], builder.material(0.1, 3))
    _flight(builder, top, width, rise, steps, rng.random() < 0.4)
    builder.wall(np.zeros(3), 0, rng.uniform(8, 20), top[2] + rng.uniform(3, 7), stone, rng.integers(2, 9))
    for _ in range(rng.integers(3, 12)):
        place, paint = top + rng.uniform([-4, -0.15, 0], [4, -0.05, 3.5]), stone if rng.random() < 0.7 else None
        turn = Rotation.from_euler("xy", [np.pi / 2, rng.integers(2) * np.pi / 2]).as_rotvec()
        span = [rng.uniform(2, 8), spread(rng, 0.3, 1.5), spread(rng, 0.04, 0.3)]
        builder.add(shapes.moulding(rng), place, span, builder.material() if paint is None else paint, turn)
    for _ in range(rng.integers(5)):
        place, statue = top + rng.uniform([-3, -1, 0.5], [3, 0, 2]), rng.random() < 0.6
        builder.add((shapes.vase, shapes.carving)[statue](rng), place, rng.uniform(0.4, [1, 1, 3]), stone)
    target = top * rng.uniform(0.3, 1.2) - [0, width / 2, 0]
    zoom, heading = spread(rng, 0.75, 1.6), rng.normal(0, 0.5)
    eye = target + zoom * spread(rng, 4, 13) * np.array([np.sin(heading), -np.cos(heading), rng.uniform(0, 0.4)])
    return _lit(builder, _orbit(rng, eye, target, zoom, spread(rng, 4, 20)), 10, True)


def woods(builder: Builder) -> Scene:
    """Trees and bushes, from the ground or from the air."""
    rng = builder.rng
    ground, bark = builder.material(0.1, 6), builder.material(0.2)
    builder.add(BOX, [0, 0, -0.5], [300, 300, 0.1], ground)
    builder.add(shapes.relief(rng), [0, 0, 0], [40, 40, rng.uniform(0.2, 2)], ground)
    greens = [builder.material(0.1, 3, spread(rng, 0.05, 0.5)) for _ in range(3)]
    for _ in range(int(spread(rng, 5, 40))):
        _tree(builder, rng.normal(0, 4, 3) * [1, 1, 0], spread(rng, 1.5, 6), rng.choice(greens), bark)
    for _ in range(rng.integers(6)):
        builder.thing(rng.normal(0, 5, 3) * [1, 1, 0], spread(rng, 0.7, 3))
    zoom, target = spread(rng, 0.7, 1.4), np.array([0, 0, 1.5])
    eye = target + around(rng, zoom * spread(rng, 11, 26), rng.uniform(0, 1.3))
    return _lit(builder, _orbit(rng, eye, target, zoom, spread(rng, 4, 20)), 14, True)


def furniture(builder: Builder) -> Scene:
    """Chairs and a prop in a room, often as pale as its walls."""
    rng = builder.rng
    eye, target, lamp = room(builder)
    target = (eye + (target - eye) * rng.uniform(0.6, 0.9)) * [1, 1, 0] + [0, 0, rng.uniform(0.4, 1)]
    paint = 0 if rng.random() < 0.4 else _finish(builder, 1)  # a room's first material is its walls'
    for _ in range(rng.integers(1, 6)):
        _chair(builder, rng.normal(target, 0.6) * [1, 1, 0], paint)
    if rng.random() < 0.4:
        _prop(builder, rng.normal(target, 0.4) * [1, 1, 0], rng.uniform(0.7, 1.5))
    views = _orbit(rng, eye, target, spread(rng, 0.65, 1.1), spread(rng, 3, 18))
    lamp_view = looking(lamp, target * [1, 1, 0], 384, 384, 110)
    return builder.scene(lamp_view, rng.uniform(0.3, 0.85), backdrop(rng, False), views)


def make_subject(layout: Callable[[Builder], Scene], seed: int) -> Scene:
    """A scene of this layout, in which some materials mirror their surroundings."""
    rng = np.random.default_rng([4, seed])
    scene = layout(Builder(rng))
    count, share = len(scene.materials), 0.55 if layout is prop else 0.3 if layout is furniture else 0.1
    strength = np.exp(rng.uniform(np.log(0.015), np.log(0.35), count)) * (rng.random(count) < share)
    return replace(scene, polish=np.column_stack([strength, 2 ** rng.uniform(-8, -3, count)]))
