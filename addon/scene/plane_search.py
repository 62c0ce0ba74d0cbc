"""Finds a floor and its walls among points."""

from __future__ import annotations

import math

import numpy as np

from ...backend.setpiece.core.planes import ROUGHNESS, Plane, dominant_plane, planes_among
from ..formats.arrays import Floats

FLOOR_SLOPE, WALL_LEAN = math.radians(25), math.radians(8)
TABLE_SHARE = 0.25  # the lowest level plane is the floor, if it has this share of the fullest one's points
OUTLINE = (1, 99)  # percentiles


def floor_and_walls(points: Floats, eye: Floats, upright: bool) -> list[Floats]:
    """Rectangles (4, 3), anticlockwise as seen from `eye`: the floor first, then walls that stand square on it.

    `upright` says whether the cameras are, as they would be before a wall. The list is empty if there is no floor."""
    distance = float(np.median(np.linalg.norm(points - eye, axis=1)))
    planes = list(planes_among(points, eye, ROUGHNESS[0] * distance))
    if not (floor := _lowest(planes, eye) or _ground(points, eye, distance, upright)):
        return []
    up, walls = floor.normal, []
    for wall in planes:
        if abs(wall.normal @ up) < math.sin(WALL_LEAN):
            heights = (wall.points - floor.centre) @ up
            top = np.percentile(heights, OUTLINE[1])
            walls.append(
                _rectangle(wall.points, _unit(np.cross(up, wall.normal)), up, (-heights.mean(), top - heights.mean()))
            )
    along = _unit(
        walls[0][1] - walls[0][0] if walls else np.cross([0, 1, 0] if abs(up[1]) < abs(up[2]) else [0, 0, 1], up)
    )
    return [_rectangle(floor.points, along, np.cross(up, along)), *walls]


def _lowest(planes: list[Plane], eye: Floats) -> Plane | None:
    level = [plane for plane in planes if plane.normal[2] > math.cos(FLOOR_SLOPE)]
    full = [plane for plane in level if len(plane.points) >= TABLE_SHARE * max(len(each.points) for each in level)]
    return max(full, key=lambda plane: float((eye - plane.centre) @ plane.normal), default=None)


def _ground(points: Floats, eye: Floats, distance: float, upright: bool) -> Plane | None:
    """The plane that most points lie on, however rough or steep, unless it stands as a wall or hangs as a ceiling."""
    plane = dominant_plane(points, eye, distance)
    return None if plane and upright and plane.normal[2] < math.sin(WALL_LEAN) else plane


def _rectangle(points: Floats, right: Floats, up: Floats, heights: tuple[float, float] | None = None) -> Floats:
    centre = points.mean(0)
    left, far_right = np.percentile((points - centre) @ right, OUTLINE)
    low, high = heights or np.percentile((points - centre) @ up, OUTLINE)
    return centre + np.outer([left, far_right, far_right, left], right) + np.outer([low, low, high, high], up)


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
