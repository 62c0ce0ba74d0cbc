"""Finds a floor and its walls among points, by RANSAC."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..formats.arrays import Floats

GUESSES, MOST_PLANES = 600, 10
NEIGHBOURS = (
    40  # a guess takes its points from one neighbourhood, so that a small plane is guessed as often as it should
)
THICKNESS = 0.006  # of the distance from the cameras: about what depth from photos scatters by
LEAST_SHARE = 0.04  # of all points
LEAST_CONTRAST = 0.6  # a slab's points over those of one three times as thick. Clutter gives a third
FLOOR_SLOPE, WALL_LEAN = math.radians(25), math.radians(8)
TABLE_SHARE = 0.25  # the lowest level plane is the floor, if it has this share of the fullest one's points
OUTLINE = (1, 99)  # percentiles


@dataclass(frozen=True)
class Plane:
    normal: Floats  # towards the cameras
    points: Floats

    @property
    def centre(self) -> Floats:
        return self.points.mean(0)


def floor_and_walls(points: Floats, eye: Floats) -> list[Floats]:
    """Rectangles (4, 3), anticlockwise as seen from `eye`: the floor first, then walls that stand square on it.

    Z is roughly up. The list is empty if there is no floor."""
    thickness = THICKNESS * float(np.median(np.linalg.norm(points - eye, axis=1)))
    planes = list(_planes(points, eye, thickness))
    level = [plane for plane in planes if plane.normal[2] > math.cos(FLOOR_SLOPE)]
    if not level:
        return []
    full = [plane for plane in level if len(plane.points) >= TABLE_SHARE * max(len(each.points) for each in level)]
    floor = max(full, key=lambda plane: float((eye - plane.centre) @ plane.normal))
    up, walls = floor.normal, []
    for wall in planes:
        if abs(wall.normal @ up) < math.sin(WALL_LEAN):
            heights = (wall.points - floor.centre) @ up
            top = np.percentile(heights, OUTLINE[1])
            walls.append(
                _rectangle(wall.points, _unit(np.cross(up, wall.normal)), up, (-heights.mean(), top - heights.mean()))
            )
    along = _unit(walls[0][1] - walls[0][0] if walls else np.cross([0, 1, 0], up))
    return [_rectangle(floor.points, along, np.cross(up, along)), *walls]


def _planes(points: Floats, eye: Floats, thickness: float) -> Iterator[Plane]:
    """The fullest comes first."""
    chance, least = np.random.default_rng(0), max(12, LEAST_SHARE * len(points))
    for _ in range(MOST_PLANES):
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


def _rectangle(points: Floats, right: Floats, up: Floats, heights: tuple[float, float] | None = None) -> Floats:
    centre = points.mean(0)
    left, far_right = np.percentile((points - centre) @ right, OUTLINE)
    low, high = heights or np.percentile((points - centre) @ up, OUTLINE)
    return centre + np.outer([left, far_right, far_right, left], right) + np.outer([low, low, high, high], up)


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
