"""Seeded procedural scenes: rooms, streets and lone objects, with a handful of cameras each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from setpiece.camera.view import View
from setpiece.core.arrays import Float64, Ints, Numbers, Records

from . import shapes, textures
from .shapes import BOX, RING, ROD, Shape

VIEWS = 5
SIZES = (384, 256), (320, 240), (448, 288), (256, 384), (288, 224)
MATERIAL = np.dtype([
    ("dark", "f4", 3), ("light", "f4", 3), ("pattern", "i4"), ("repeat", "f4"),
    ("grain", "i4"), ("grain_repeat", "f4"), ("grain_depth", "f4"), ("gloss", "f4"),
])  # fmt: skip


@dataclass(frozen=True)
class Scene:
    vertices: Float64  # (n, 3)
    faces: Ints  # (m, 3)
    normals: Float64  # (m, 3, 3) at each face's corners
    face_materials: Ints  # (m,)
    materials: Records  # of MATERIAL
    lamp: View  # the light that casts shadows
    ambient: float
    backdrop: Float64  # (3, 3): linear colours at the horizon, overhead, and of clouds
    views: tuple[View, ...]
    polish: Float64 | None = None  # (materials, 2): how much each mirrors, and how blurred, in radians


def spread(rng: Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def looking(eye: Float64, target: Float64, width: int, height: int, focal: float, roll: float = 0) -> View:
    forward = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(forward, [0, 1e-3, 1])
    right /= np.linalg.norm(right)
    rotation = Rotation.from_rotvec([0, 0, roll]).as_matrix() @ np.array([right, np.cross(forward, right), forward])
    return View(
        width, height, np.array([focal, focal, width / 2, height / 2]), np.column_stack([rotation, -rotation @ eye])
    )


class Builder:
    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.plainness = rng.uniform(0.05, 0.7)
        self.tint = rng.uniform(0.3, 1, 3)
        self.materials: list[tuple[object, ...]] = []
        self.parts: list[tuple[Numbers, Numbers, Numbers, Numbers]] = []
        self.vertex_count = 0

    def material(self, plain: float | None = None, size: float = 1.0, brightness: float | None = None) -> int:
        """`plain` is the chance that it has next to no pattern; `size` is the pattern's in metres."""
        rng = self.rng
        hue = self.tint if rng.random() < 0.3 else rng.uniform(0.03, 1, 3) ** rng.choice([0.1, 0.4, 1.2])
        light = (
            hue
            / hue.max()
            * (brightness or (spread(rng, 0.003, 0.04) if rng.random() < 0.13 else rng.uniform(0.15, 1) ** 1.6))
        )
        dark = light * rng.uniform(0.05, 0.8) * rng.uniform(0.4, 1.2, 3) ** rng.choice([0.2, 1.5])
        grain = spread(rng, 0.05, 0.9)
        if rng.random() < (self.plainness if plain is None else plain):
            dark, grain = light * (1 - spread(rng, 0.001, 0.06)), spread(rng, 0.002, 0.08)
        elif rng.random() < 0.3:
            dark, light = light, dark
        gloss = spread(rng, 0.01, 0.5) * (rng.random() < 0.4)
        patterns, repeats = rng.integers(textures.COUNT, size=2), (spread(rng, 0.3, 2.5), spread(rng, 0.5, 4))
        self.materials.append(
            (dark, light, patterns[0], repeats[0] / size, patterns[1], repeats[1] / size, grain, gloss)
        )
        return len(self.materials) - 1

    def add(self, shape: Shape, centre: object, size: object, material: int, turn: object = (0, 0, 0)) -> None:
        vertices = Rotation.from_rotvec(turn).apply(shape.vertices * np.asarray(size)) + centre
        corners = vertices[shape.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None].repeat(3, 1)
        if shape.smooth:
            sums = [np.bincount(shape.faces.ravel(), normals[..., axis].ravel()) for axis in range(3)]
            normals = np.stack(sums, 1)[shape.faces]
        normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-20
        self.parts.append((vertices, shape.faces + self.vertex_count, normals, np.full(len(corners), material)))
        self.vertex_count += len(vertices)

    def scene(self, lamp: View, ambient: float, backdrop: Float64, views: tuple[View, ...]) -> Scene:
        vertices, faces, normals, paints = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        materials = np.array(self.materials, MATERIAL)
        return Scene(vertices, faces, normals, paints, materials, lamp, ambient, backdrop, views)

    def thing(self, foot: Float64, size: float) -> None:
        """Something that stands at `foot`: a solid, a table, a plant or a bundle of thin parts."""
        rng, material = self.rng, self.material(size=size**0.5)
        extent, turn = size * 2 ** rng.uniform(-1.2, 0.4, 3), np.array([0, 0, rng.uniform(0, 7) * rng.integers(2)])
        centre, top = foot + extent * [0, 0, 0.5], foot + extent * [0, 0, 1]
        kind = rng.random()
        if kind < 0.62:
            shape = BOX if kind < 0.22 else (shapes.cushion, shapes.rock, shapes.vase)[rng.integers(3)](rng)
            self.add(shape, centre, extent, material, turn + rng.normal(0, 0.6, 3) * (rng.random() < 0.25))
        elif kind < 0.76:
            self.add(BOX, top, extent * [1, 1, 0.07], material, turn)
            for corner in Rotation.from_rotvec(turn).apply(BOX.vertices[::2] * extent * [0.9, 0.9, 0]):
                self.add(ROD, centre + corner, [size / 18, size / 18, extent[2]], material)
        elif kind < 0.86:
            self.add(shapes.vase(rng), centre, extent * [0.4, 0.4, 1], self.material())
            self.add(shapes.foliage(rng), top, size, material)
        else:
            for _ in range(rng.integers(1, 6)):
                thin = size * spread(rng, 0.015, 0.1)
                shape, span = (RING, [size * 0.7] * 3) if rng.random() < 0.3 else (ROD, [thin, thin, 1.8 * size])
                self.add(shape, centre + rng.normal(0, size / 4, 3), span, material, rng.normal(0, 0.5, 3))
        if kind < 0.76 and size > 0.2 and rng.random() < 0.5:
            self.thing(top + rng.normal(0, 0.2, 3) * extent * [1, 1, 0], size * rng.uniform(0.3, 0.7))

    def wall(self, middle: Float64, angle: float, width: float, height: float, material: int, fittings: int) -> None:
        """A wall that stands on `middle`, with doors, pictures, ledges and carvings on it."""
        rng, turn = self.rng, Rotation.from_rotvec([0, 0, angle])

        def fix(shape: Shape, across: float, up: float, size: list[float], paint: int) -> None:
            upright = (turn * Rotation.from_rotvec([np.pi / 2, 0, 0])).as_rotvec()
            self.add(shape, middle + turn.apply([across, 0, up]), size, paint, upright)

        fix(BOX, 0, height / 2, [width, height, 0.1], material)
        if rng.random() < 0.5:
            fix(BOX, 0, 0.04, [width, 0.08, 0.13], self.material(0.9))
        for _ in range(fittings):
            across, up, kind = rng.uniform(-0.5, 0.5) * width, rng.uniform(0.1, 0.8) * height, rng.random()
            size = [spread(rng, 0.08, 1.5), spread(rng, 0.08, 1.5), 0.1 + spread(rng, 0.002, 0.5)]
            if kind < 0.25:
                fix(
                    BOX,
                    across,
                    1,
                    [0.9, 2, 0.12],
                    self.material(0.8, brightness=rng.choice([0.003, 0.01, 0.03, 0.2, 0.8])),
                )
            elif kind < 0.33:
                fix(shapes.relief(rng), across, up, [width / 2, height, size[2] + 0.1], self.material(0.1))
            elif kind < 0.45:
                paint = self.material()
                for step in range(rng.integers(2, 8)):
                    fix(BOX if kind < 0.4 else ROD, across + step * 1.7 * size[0], up, size, paint)
            else:
                fix(BOX, across, up, size, self.material(0.2) if kind < 0.85 else material)


def room(builder: Builder) -> tuple[Float64, Float64, Float64]:
    """Each layout returns where the camera is, what it looks at, and where the lamp is."""
    rng = builder.rng
    half, height = rng.uniform(1.6, 4, 2), rng.uniform(2.4, 3.6)
    paint = builder.material(0.8, 2, rng.uniform(0.3, 0.9))
    builder.add(BOX, [0, 0, -0.05], [9, 9, 0.1], builder.material(0.2, 2))
    builder.add(BOX, [0, 0, height], [9, 9, 0.1], builder.material(0.9, 2, 0.8))
    for side, outward in enumerate(np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])):
        own = paint if rng.random() < 0.7 else builder.material(0.5, 2)
        builder.wall(
            np.append(outward * half, 0), side * np.pi / 2, 2 * half[side % 2], height, own, rng.integers(1, 9)
        )
    eye = np.append(rng.uniform(-0.6, 0.6, 2) * half, rng.uniform(1, 1.8))
    target = np.append(rng.choice([-1, 1], 2) * rng.permutation([0.9, rng.random()]) * half, rng.uniform(0, 1.5))
    for _ in range(rng.integers(3, 22)):
        place = rng.uniform(-1, 1, 2) * half if rng.random() < 0.6 else rng.normal(target[:2], 0.8)
        if np.linalg.norm(place - eye[:2]) > 1.1:
            builder.thing(np.append(place, 0), spread(rng, 0.3, 1.5))
    return eye, target, np.append(rng.uniform(-0.6, 0.6, 2) * half, height - 0.2)


def around(rng: Generator, distance: float, rise: float) -> Float64:
    turn = rng.uniform(0, 2 * np.pi)
    return distance * np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])


def _street(builder: Builder) -> tuple[Float64, Float64, Float64]:
    rng = builder.rng
    builder.add(BOX, [0, 0, -0.05], [*[spread(rng, 40, 400)] * 2, 0.1], ground := builder.material(0.1, 4))
    if rng.random() < 0.4:
        builder.add(shapes.relief(rng), [0, 0, 0], [30, 30, rng.uniform(0.1, 1)], ground)
    for _ in range(rng.integers(1, 5)):
        middle, size = np.array([rng.normal(0, 4), rng.uniform(0, 9), 0]), (rng.uniform(3, 14), spread(rng, 2, 10))
        builder.wall(middle, rng.normal(0, 0.6), *size, builder.material(0.25, 3), rng.integers(3, 14))
    for _ in range(rng.integers(3, 16)):
        builder.thing(np.array([rng.normal(0, 3), rng.normal(0, 2), 0]), spread(rng, 0.5, 3))
    eye = np.array([rng.normal(0, 4), -rng.uniform(5, 13), spread(rng, 1.3, 4)])
    return eye, np.array([0, 0, rng.uniform(0.5, 3.5)]), around(rng, 30, rng.uniform(0.4, 1.3))


def _still_life(builder: Builder) -> tuple[Float64, Float64, Float64]:
    rng = builder.rng
    builder.plainness /= 2
    width = spread(rng, 0.15, 0.8)
    if rng.random() < 0.7:
        builder.add(
            BOX, [0, 0, -0.05], [*[spread(rng, 1.5, 8)] * 2, 0.1], builder.material(brightness=spread(rng, 0.01, 0.8))
        )
    for _ in range(int(rng.uniform(2, 6) + 25 * width)):
        builder.thing(rng.normal(0, width, 3) * [1, 1, 0.15], spread(rng, 0.25, 1))
    eye, target = around(rng, rng.uniform(2.5, 5), rng.uniform(0.1, 0.9)), np.array([0, 0, 0.3])
    if rng.random() < 0.45:
        behind = -eye * np.array([1.0, 1, 0]) * rng.uniform(0.2, 0.6) - np.array([0, 0, 2.0])
        builder.wall(behind, np.arctan2(eye[1], eye[0]) + rng.normal(np.pi / 2, 0.4), 12, 6, builder.material(0.2), 10)
    return eye, target, eye + around(rng, 4, rng.uniform(0.5, 1.4))


def backdrop(rng: Generator, outdoors: bool) -> Float64:
    if not outdoors:
        return np.full((3, 3), spread(rng, 0.3, 3) if rng.random() < 0.3 else spread(rng, 1e-5, 2e-3))
    blue = np.array([0.25, 0.5, 1]) ** (rng.uniform(0.5, 1.4) if rng.random() < 0.6 else 0.1)
    return np.array([blue**0.4, blue, blue if rng.random() < 0.4 else np.ones(3)]) * spread(rng, 0.6, 2)


def _views(rng: Generator, eye: Float64, target: Float64, zoom: float) -> tuple[View, ...]:
    """Cameras along a shaky path, a few degrees to a few tens of degrees apart."""
    width, height = SIZES[rng.integers(len(SIZES))]
    distance = np.linalg.norm(target - eye)
    first = looking(eye, target, width, height, 1)
    heading = (rng.normal(size=3) * [1, 0.25, 0.35]) @ first.rotation
    stride = min(distance * spread(rng, 0.025, 0.22), 0.5 if zoom < 1.1 and distance < 6 else np.inf)
    steps = heading / np.linalg.norm(heading) + rng.normal(0, 0.3, (VIEWS, 3))
    path = np.cumsum(steps * stride, 0)
    shake, spin, mixed = spread(rng, 0.01, 0.15) / zoom, spread(rng, 0.01, 0.15), 0.25 * (rng.random() < 0.15)
    focal = max(width, height) * zoom * np.exp(rng.normal(0, mixed, VIEWS))
    return tuple(
        looking(eye + place, target + rng.normal(0, shake * distance, 3), width, height, length, rng.normal(0, spin))
        for place, length in zip(path - path.mean(0), focal, strict=True)
    )


def make_scene(seed: int) -> Scene:
    rng = np.random.default_rng([1, seed])
    builder = Builder(rng)
    layout = (room, _street, _still_life)[rng.choice(3, p=[0.52, 0.22, 0.26])]
    eye, target, lamp = layout(builder)
    zoom = spread(rng, *{room: (0.65, 1.09), _street: (0.7, 1.8), _still_life: (1.1, 2.8)}[layout])
    lamp_view = looking(lamp, target * [1, 1, 0], 384, 384, {room: 110, _street: 500, _still_life: 500}[layout])
    ambient, colours = rng.uniform(0.15, 0.8), backdrop(rng, layout is _street)
    return builder.scene(lamp_view, ambient, colours, _views(rng, eye, target, zoom))
