"""The planes among points, by RANSAC. NumPy only, since the add-on searches with it too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .arrays import Floats

GUESSES, MOST_PLANES = 600, 10
NEIGHBOURS = 40  # a guess takes its points from one neighbourhood, so that a small plane is guessed often enough
LEAST_SHARE = 0.04  # of all points
LEAST_CONTRAST = 0.6  # a slab's points over those of one three times as thick. Clutter gives a third
DOMINANT = 0.5  # of all points
ROUGHNESS = (0.006, 0.02, 0.05)  # of the distance from the cameras: the scatter of a floor, a lawn and a meadow


@dataclass(frozen=True)
class Plane:
    normal: Floats  # towards the cameras
    points: Floats

    @property
    def centre(self) -> Floats:
        return self.points.mean(0)


def dominant_plane(points: Floats, eye: Floats, distance: float) -> Plane | None:
    """The thinnest that holds most of the points, which are about `distance` from the cameras."""
    for roughness in ROUGHNESS:
        plane = next(planes_among(points, eye, roughness * distance, 1), None)
        if plane and len(plane.points) > DOMINANT * len(points):
            return plane
    return None


def planes_among(points: Floats, eye: Floats, thickness: float, most: int = MOST_PLANES) -> Iterator[Plane]:
    """The fullest comes first."""
    chance, least = np.random.default_rng(0), max(12, LEAST_SHARE * len(points))
    for _ in range(most):
        if len(points) < least:
            return
        normal, centre = _best_guess(points, thickness, chance)
        for _ in range(5):
            near = points[np.abs((points - centre) @ normal) < thickness]
            centre = near.mean(0)
            normal = np.linalg.eigh((near - centre).T @ (near - centre))[1][:, 0]
        if len(near) < least:
            return
        about = np.abs((points - centre) @ normal) < 3 * thickness
        if len(near) > LEAST_CONTRAST * about.sum():
            yield Plane(normal if normal @ (eye - centre) > 0 else -normal, near)
        points = points[~about]


def _best_guess(points: Floats, thickness: float, chance: np.random.Generator) -> tuple[Floats, Floats]:
    seeds = points[chance.integers(len(points), size=GUESSES)]
    some = points[chance.integers(len(points), size=10 * NEIGHBOURS)]
    nearest = np.argsort(((seeds[:, None] - some) ** 2).sum(2), axis=1)
    second, third = some[np.take_along_axis(nearest, chance.integers(1, NEIGHBOURS, (GUESSES, 2)), 1).T]
    normals = np.cross(second - seeds, third - seeds)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals = np.where(lengths > 0, normals / np.maximum(lengths, 1e-300), [0, 0, 1])
    best = (np.abs(points @ normals.T - (normals * seeds).sum(1)) < thickness).sum(0).argmax()
    return normals[best], seeds[best]
