"""The sample's set: a stone well, crates and pots in the corner of a paved yard. Metres, Z up."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import bpy
from mathutils import Matrix, Vector

Triple = Sequence[float]

WALL = 2.2  # from the well to either wall
YARD = 6.5  # how far the walls and the paving run the other way
BEVEL = 0.012
POT = [(0, 0), (0.2, 0), (0.3, 0.2), (0.37, 0.5), (0.33, 0.72), (0.19, 0.88), (0.18, 0.94), (0.24, 1), (0.15, 0.99)]
BARREL = [(0, 0), (0.28, 0), (0.33, 0.2), (0.35, 0.45), (0.33, 0.7), (0.28, 0.9), (0.26, 0.9), (0.26, 0.87), (0, 0.87)]


def mottled(colours: Sequence[Triple], scale: Triple = (7, 7, 7)) -> Any:
    """Fractal noise through a ramp of colours, shifted and shaded differently on each separate piece."""
    material = bpy.data.materials.new("Mottled")
    material.use_nodes = True
    tree: Any = material.node_tree

    def node(kind: str, inputs: dict[int | str, Any], **settings: Any) -> Any:
        made = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(made, name, value)
        for socket, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, made.inputs[socket])
            else:
                made.inputs[socket].default_value = value
        return made

    geometry = node("NewGeometry", {}).outputs
    piece = geometry["Random Per Island"]
    place = node("VectorMath", {0: geometry["Position"], 1: scale, 2: piece}, operation="MULTIPLY_ADD").outputs[0]
    noise = node("TexNoise", {"Vector": place, "Scale": 1, "Detail": 4, "Roughness": 0.8}).outputs[0]
    ramp = node("ValToRGB", {0: node("Math", {0: piece, 1: 0.2, 2: noise}, operation="MULTIPLY_ADD").outputs[0]})
    ramp.color_ramp.elements.new(0.5)
    for stop, position, colour in zip(ramp.color_ramp.elements, (0.42, 0.6, 0.78), colours, strict=True):
        stop.position, stop.color = position, (*colour, 1)
    matte = node("BsdfDiffuse", {"Color": ramp.outputs[0]})
    tree.links.new(matte.outputs[0], tree.nodes["Material Output"].inputs["Surface"])
    return material


class Parts:
    """Pieces of one material, gathered into one object."""

    def __init__(self, material: Any) -> None:
        self.material = material
        self.vertices: list[Vector] = []
        self.faces: list[list[int]] = []

    def add(self, vertices: list[Vector], faces: Sequence[Sequence[int]]) -> None:
        self.faces += [[len(self.vertices) + corner for corner in face] for face in faces]
        self.vertices += vertices

    def box(self, place: Matrix, size: Triple) -> None:
        corners = [Vector((x, y, z)) * Vector(size) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)]
        sides = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
        self.add([place @ corner for corner in corners], sides)

    def lathe(self, place: Matrix, profile: Sequence[Triple], steps: int = 40) -> None:
        turns = [place @ at(0, 0, 0, math.tau * step / steps) for step in range(steps)]
        quads = [
            (ring * steps + a, ring * steps + b, (ring + 1) * steps + b, (ring + 1) * steps + a)
            for ring in range(len(profile) - 1)
            for a, b in zip(range(steps), [*range(1, steps), 0], strict=True)
        ]
        self.add([turn @ Vector((radius, 0, height)) for radius, height in profile for turn in turns], quads)

    def link(self, scene: Any, smooth: bool = False) -> None:
        mesh = bpy.data.meshes.new("Parts")
        mesh.from_pydata(self.vertices, [], self.faces, shade_flat=not smooth)
        mesh.materials.append(self.material)
        scene.collection.objects.link(made := bpy.data.objects.new("Parts", mesh))
        if not smooth:
            bevel: Any = made.modifiers.new("Worn edges", "BEVEL")
            bevel.width = BEVEL


def at(x: float, y: float, z: float, turn: float = 0.0) -> Matrix:
    return Matrix.Translation((x, y, z)) @ Matrix.Rotation(turn, 4, "Z")


def courses(parts: Parts, place: Matrix, rows: int, block: tuple[float, float], chance: random.Random) -> None:
    """Rows of blocks of uneven length in the XZ plane of `place`."""
    length, height = block
    for row in range(rows):
        start = -WALL - chance.uniform(0, length)
        while start < YARD:
            step = length * chance.uniform(0.6, 1.4)
            centre = at(start + step / 2, chance.uniform(0.05, 0.06), (row + 0.5) * height)
            parts.box(place @ centre, (step - 0.015, 0.11, height - 0.015))
            start += step


def well(stone: Parts, wood: Parts, chance: random.Random) -> None:
    for row in range(4):
        for block in range(11):
            lift = 0.002 * (block % 3)  # faces that overlap in one plane would render black
            around = at(0, 0, 0.085 + 0.17 * row + lift, math.tau * (block + row / 2) / 11)
            stone.box(around @ at(chance.uniform(0.5, 0.53), 0, 0), (0.27 if row == 3 else 0.2, 0.33, 0.165))
    wood.lathe(at(0, 0, 0.6), [(0.5, 0), (0.01, 0)], steps=11)
    frame = at(0, 0, 0, 0.5)
    for side in (-0.72, 0.72):
        wood.box(frame @ at(side, 0, 0.72), (0.12, 0.14, 1.44))
    wood.box(frame @ at(0, 0, 1.38), (1.75, 0.17, 0.15))


def crate(wood: Parts, place: Matrix, side: float) -> None:
    for plank in range(4):
        along = (plank - 1.5) * side / 4
        wood.box(place @ at(along, 0, side - 0.02), (side / 4 - 0.004, side, 0.03))
        face = place @ at(0, 0, side / 2, plank * math.pi / 2)
        wood.box(face @ at(side / 2 - 0.02, side / 2 - 0.02, 0), (0.08, 0.08, side + 0.01))
        for row in range(4):
            wood.box(face @ at(0, side / 2 - 0.02, (row - 1.5) * side / 4), (side, 0.03, side / 4 - 0.004))


def door(paint: Parts, stone: Parts, place: Matrix) -> None:
    for plank in range(6):
        paint.box(place @ at((plank - 2.5) * 0.16, -0.01, 1.0), (0.157, 0.06, 1.8))
    for height in (0.45, 1.5):
        paint.box(place @ at(0, -0.05, height), (0.9, 0.04, 0.13))
    for row in range(6):
        for side in (-0.6, 0.6):
            stone.box(place @ at(side, 0, 0.16 + 0.32 * row), (0.24 + row % 2 * 0.08, 0.2, 0.315))
    stone.box(place @ at(0, 0, 2.04), (1.55, 0.24, 0.24))
    stone.box(place @ at(0, -0.2, 0.06), (1.3, 0.5, 0.12))


def light(scene: Any) -> None:
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = (0.55, 0.65, 0.85)
    bpy.ops.object.light_add(type="SUN", rotation=(math.radians(48), 0, math.radians(-8)))
    sun: Any = bpy.context.object
    sun.data.energy, sun.data.color, sun.data.angle = 3.6, (1.0, 0.88, 0.7), 0.06


def build(scene: Any, chance: random.Random) -> None:
    paving = Parts(mottled([(0.13, 0.13, 0.11), (0.34, 0.3, 0.24), (0.56, 0.49, 0.38)], (9, 9, 9)))
    brick = Parts(mottled([(0.17, 0.06, 0.04), (0.45, 0.17, 0.09), (0.62, 0.42, 0.27)], (9, 9, 9)))
    mortar = Parts(mottled([(0.08, 0.12, 0.04), (0.24, 0.21, 0.15), (0.4, 0.36, 0.28)]))
    stone = Parts(mottled([(0.13, 0.16, 0.08), (0.42, 0.4, 0.34), (0.7, 0.66, 0.56)], (11, 11, 11)))
    wood = Parts(mottled([(0.09, 0.04, 0.02), (0.33, 0.17, 0.07), (0.56, 0.38, 0.18)], (9, 9, 26)))
    paint = Parts(mottled([(0.01, 0.07, 0.1), (0.03, 0.24, 0.3), (0.35, 0.5, 0.45)], (22, 22, 6)))
    glaze = Parts(mottled([(0.01, 0.03, 0.2), (0.08, 0.25, 0.55), (0.8, 0.8, 0.7)], (16, 16, 16)))
    clay = Parts(mottled([(0.25, 0.07, 0.03), (0.6, 0.25, 0.08), (0.75, 0.6, 0.36)], (13, 13, 20)))
    staves = Parts(mottled([(0.05, 0.025, 0.015), (0.22, 0.1, 0.04), (0.45, 0.28, 0.13)], (30, 30, 5)))
    back, left = at(0, WALL, 0), at(-WALL, 0, 0, math.pi / 2)
    floor = at(0, WALL, 0) @ Matrix.Rotation(math.pi / 2, 4, "X") @ Matrix.Diagonal((1, -1, 1, 1))
    courses(paving, floor, 28, (0.45, 0.31), chance)
    mortar.box(at(0, 0, -0.062), (20, 20, 0.1))
    for wall in (back, left @ Matrix.Diagonal((-1, 1, 1, 1))):
        courses(brick, wall, 22, (0.34, 0.14), chance)
        mortar.box(wall @ at(2, 0.065, 1.5), (9, 0.1, 3.1))
    well(stone, wood, chance)
    door(paint, stone, back @ at(0.2, 0, 0))
    crate(wood, at(-1.7, -0.5, 0, 0.1), 0.7)
    crate(paint, at(-1.72, -0.45, 0.7, 0.5), 0.48)
    crate(wood, at(-1.45, -1.3, 0, -0.4), 0.5)
    for x, y in ((-1.7, 1.65), (-1.75, 0.9), (1.6, 1.75)):
        staves.lathe(at(x, y, 0), BARREL)
        for height in (0.17, 0.67):
            glaze.lathe(at(x, y, height), [(0.32, 0), (0.345, 0), (0.345, 0.06), (0.32, 0.06)])
    for parts, x, y, size in ((glaze, 0.55, -0.95, 0.6), (clay, 1.15, 0.9, 0.85), (clay, 0.1, -1.15, 0.4)):
        parts.lathe(at(x, y, 0) @ Matrix.Scale(size, 4), [*POT, (0.14, 0.85), (0, 0.8)])
    for parts in (paving, brick, mortar, stone, wood, paint):
        parts.link(scene)
    for parts in (glaze, clay, staves):
        parts.link(scene, smooth=True)
    light(scene)
