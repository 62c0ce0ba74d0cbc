"""Triangle meshes from which scenes are put together. Each fills about the cube from -0.5 to 0.5."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import trimesh
from numpy.random import Generator

from setpiece.core.values import Array


class Shape(NamedTuple):
    vertices: Array
    faces: Array
    smooth: bool = False


def _of(mesh: trimesh.Trimesh, smooth: bool = False) -> Shape:
    return Shape(np.array(mesh.vertices), np.array(mesh.faces), smooth)


BOX = _of(trimesh.creation.box())
ROD = _of(trimesh.creation.cylinder(0.5, 1, sections=6))
RING = _of(trimesh.creation.torus(0.45, 0.06, 24, 6), smooth=True)
_BALL = _of(trimesh.creation.icosphere(3, 0.5), smooth=True)


def _grid(rows: int, columns: int) -> Array:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.concatenate([corner + np.array([0, 1, columns]), corner + np.array([1, columns + 1, columns])])


def _waves(rng: Generator, points: Array, frequency: float) -> Array:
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
