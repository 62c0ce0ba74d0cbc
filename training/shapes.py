"""Triangle meshes from which scenes are put together. Each fills about the cube from -0.5 to 0.5."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import trimesh
from numpy.random import Generator

from setpiece.core.arrays import Float64, Ints


class Shape(NamedTuple):
    vertices: Float64
    faces: Ints
    smooth: bool = False


def _of(mesh: trimesh.Trimesh, smooth: bool = False) -> Shape:
    return Shape(np.array(mesh.vertices), np.array(mesh.faces), smooth)


BOX = _of(trimesh.creation.box())
ROD = _of(trimesh.creation.cylinder(0.5, 1, sections=6))
RING = _of(trimesh.creation.torus(0.45, 0.06, 24, 6), smooth=True)
_BALL = _of(trimesh.creation.icosphere(3, 0.5), smooth=True)


def _grid(rows: int, columns: int) -> Ints:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.concatenate([corner + np.array([0, 1, columns]), corner + np.array([1, columns + 1, columns])])


def _waves(rng: Generator, points: Float64, frequency: float) -> Float64:
    directions = rng.normal(size=(3, 12)) * frequency * 2 ** rng.uniform(-1.5, 1, 12)
    return np.sin(points @ directions + rng.uniform(0, 7, 12)) @ (frequency / np.linalg.norm(directions, axis=0)) / 4


def cushion(rng: Generator) -> Shape:
    """Between a ball and a box with round edges."""
    vertices = np.sign(_BALL.vertices) * np.abs(2 * _BALL.vertices) ** rng.uniform(0.2, 1) / 2
    return _BALL._replace(vertices=vertices)


def rock(rng: Generator) -> Shape:
    swell = 1 + rng.uniform(0.05, 0.3) * _waves(rng, _BALL.vertices, rng.uniform(4, 14))
    return Shape(_BALL.vertices * swell[:, None], _BALL.faces, rng.random() < 0.7)


def vase(rng: Generator) -> Shape:
    """Turned on a lathe: a column, a cone, a pot."""
    height = np.linspace(-0.5, 0.5, 14)[[0, *range(14), 13]]
    radius = np.interp(height, np.linspace(-0.5, 0.5, knots := rng.integers(2, 8)), rng.uniform(0.15, 0.5, knots))
    radius[[0, -1]] = 0
    turn = np.linspace(0, 2 * np.pi, 21)
    points = np.broadcast_arrays(np.outer(radius, np.cos(turn)), np.outer(radius, np.sin(turn)), height[:, None])
    return Shape(np.stack(points, 2).reshape(-1, 3), _grid(16, 21), True)


def relief(rng: Generator) -> Shape:
    """A sheet across X and Y that rolls like ground or steps like carved stone."""
    points = np.dstack([*np.meshgrid(*[np.linspace(-0.5, 0.5, 48)] * 2), np.zeros((48, 48))]).reshape(-1, 3)
    height = _waves(rng, points, rng.uniform(8, 40)) / 2
    points[:, 2] = height if (smooth := rng.random() < 0.6) else np.round(height * 3) / 3
    return Shape(points, _grid(48, 48), smooth)


def foliage(rng: Generator) -> Shape:
    count = int(2 ** rng.uniform(5, 9))
    corners = rng.normal(0, 0.2, (count, 1, 3)) + rng.normal(0, rng.uniform(0.03, 0.09), (count, 3, 3))
    return Shape(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


def _swept(path: Float64, section: Float64, smooth: bool) -> Shape:
    """A closed (k, 2) section drawn along an (n, 3) path."""
    along = np.gradient(path, axis=0)
    side = np.cross(along, np.linalg.svd(along, full_matrices=False)[2][2])
    axes = np.stack([side, np.cross(along, side)], 1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True) + 1e-12
    return Shape((path[:, None] + section @ axes).reshape(-1, 3), _grid(len(path), len(section)), smooth)


def _circle(points: int) -> Float64:
    turn = np.linspace(0, 2 * np.pi, points)
    return np.column_stack([np.cos(turn), np.sin(turn)])


def _curve(rng: Generator, points: int) -> Float64:
    phases = np.linspace(0, rng.uniform(1.5, 5), points)[:, None] * rng.uniform(0.5, 1.3, 3) + rng.uniform(0, 7, 3)
    return np.sin(phases) / 2


def hose(rng: Generator) -> Shape:
    """A cable, a branch or a ribbed pipe."""
    path, radius = _curve(rng, 60), 2 ** rng.uniform(-7, -3.3)
    tube = _swept(path, radius * _circle(9), True)
    swell = 1 + rng.choice([0, 0.15]) * np.cos(np.arange(60) * np.pi / rng.integers(1, 3))
    rings = path[:, None] + (tube.vertices.reshape(60, 9, 3) - path[:, None]) * swell[:, None, None]
    return tube._replace(vertices=rings.reshape(-1, 3))


def strap(rng: Generator) -> Shape:
    section = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) * [0.004, 2 ** rng.uniform(-6, -3.5)]
    return _swept(_curve(rng, 24), section[:, rng.permutation(2)], False)


def carving(rng: Generator) -> Shape:
    """A round body with folds, seams, flutes or raised panels. Some are open shells."""
    down, around = np.linspace(0, np.pi * min(1, rng.uniform(0.5, 1.8)), 44)[:, None], np.linspace(0, 2 * np.pi, 73)
    parts = np.broadcast_arrays(np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down))
    points = np.stack(parts, 2).reshape(-1, 3) / 2
    waves = _waves(rng, points, rng.uniform(5, 22))
    ribs = np.sin(down * rng.integers(2) * rng.integers(6, 22) + around * rng.integers(2) * rng.integers(5, 18)).ravel()
    detail = (waves, np.abs(waves), np.tanh(12 * waves) / 2, np.exp(-60 * waves**2), ribs / 2)[rng.integers(5)]
    swell = 1 + rng.uniform(0, 0.2) * _waves(rng, points, 4) + 2 ** rng.uniform(-5.5, -2.8) * detail
    return Shape(points * swell[:, None], _grid(44, 73), True)


def moulding(rng: Generator) -> Shape:
    """A profile of fillets and rounds, drawn along X: a cornice, a frame, a row of slats."""
    count = rng.integers(4, 24)
    across = np.sort(rng.uniform(-0.5, 0.5, count)) if rng.random() < 0.5 else np.linspace(-0.5, 0.5, count)
    height = rng.uniform(-0.5, 0.5, count) if rng.random() < 0.5 else np.arange(count) % 2 - 0.5
    height = np.concatenate([[-0.5], height[:-1].repeat(2), [-0.5]])
    points = np.broadcast_arrays(np.array([-0.5, 0.5]), across.repeat(2)[:, None], height[:, None])
    return Shape(np.stack(points, 2).reshape(-1, 3), _grid(2 * count, 2))


def crown(rng: Generator) -> Shape:
    """Small leaves in clumps."""
    clumps = rng.normal(0, 0.19, (rng.integers(6, 24), 1, 1, 3))
    leaves = clumps + rng.normal(0, 0.06, (len(clumps), 50, 1, 3))
    corners = (leaves + rng.normal(0, rng.uniform(0.012, 0.04), (len(clumps), 50, 3, 3))).reshape(-1, 3)
    return Shape(corners, np.arange(len(corners)).reshape(-1, 3))
