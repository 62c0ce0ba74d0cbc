"""A shot's cameras and points while they are being solved.

A point is a direction from an anchor and a nearness, the inverse of its distance. Unlike a position, that stays well
behaved for the horizon, and for a camera that hardly leaves its spot.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.kernels import kernel
from ..core.values import Array
from ..solve.optics import linear, to_ray
from ..solve.schur import JACOBIAN_SHAPE, jacobian

TURN, PLACE, LENS, CAMERA_TERMS = slice(0, 3), slice(3, 6), 6, 14  # a camera's unknowns; its lens terms come last
BEHIND = 1e4  # pixels: the error of a point behind its camera


class Sightings(NamedTuple):
    camera: Array  # (n,) int32
    point: Array  # (n,) int32
    xy: Array  # (n, 2) pixels
    weight: Array  # (n,) one over the expected error

    def rows(self, which: Array) -> Sightings:
        return Sightings(*(column[which] for column in self))

    def __add__(self, other: Sightings) -> Sightings:  # type: ignore[override]
        return Sightings(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass
class Rig:
    rotations: Array  # (cameras, 3, 3) world to camera
    centres: Array  # (cameras, 3)
    lenses: Array  # (cameras, 8) see solve/optics.py
    solved: Array  # (cameras,) bool
    anchors: Array  # (points, 3)
    directions: Array  # (points, 3) unit vectors
    nearness: Array  # (points,)

    @staticmethod
    def empty(lenses: Array, points: int) -> Rig:
        count, ahead = len(lenses), np.tile([0.0, 0, 1], (points, 1))
        cameras = np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3)), lenses.copy(), np.zeros(count, np.bool_)
        return Rig(*cameras, np.zeros((points, 3)), ahead, np.ones(points))

    def copy(self) -> Rig:
        return copy.deepcopy(self)

    def pose(self, camera: int) -> Array:
        """(3, 4) world to camera."""
        return np.column_stack([self.rotations[camera], -self.rotations[camera] @ self.centres[camera]])

    def put(self, camera: int, pose: Array) -> None:
        self.rotations[camera], self.centres[camera] = pose[:, :3], -pose[:, 3] @ pose[:, :3]
        self.solved[camera] = True

    def move(self, rotation: Array, scale: float, shift: Array) -> None:
        """Everything goes from x to scale * rotation @ x + shift."""
        self.rotations, self.directions = self.rotations @ rotation.T, self.directions @ rotation.T
        self.centres, self.anchors = (scale * places @ rotation.T + shift for places in (self.centres, self.anchors))
        self.nearness = self.nearness / scale

    def rays(self, seen: Sightings) -> Array:
        """(n, 3) unit directions in the world."""
        local = np.ones((len(seen.xy), 3))
        _rays(linear(self.lenses), seen.camera, seen.xy, local)
        local = np.nan_to_num(local).clip(-BEHIND, BEHIND)  # a trial's lens can fold over, and then has no inverse
        return np.einsum("nij,ni->nj", self.rotations[seen.camera], unit(local))

    def start_points(self, seen: Sightings, nearness: float) -> None:
        """Each point goes on the ray of its first sighting, where it suits the others best, or else at `nearness`."""
        points, first = np.unique(seen.point, return_index=True)
        rays = self.rays(seen)
        self.anchors[points], self.directions[points] = self.centres[seen.camera[first]], rays[first]
        across = np.cross(rays, self.anchors[seen.point] - self.centres[seen.camera])
        off = np.cross(rays, self.directions[seen.point])
        pull, reach = (np.bincount(seen.point, (across * other).sum(axis=1))[points] for other in (-off, across))
        doubt = (1e-3 / nearness) ** 2  # a baseline whose parallax is about a pixel
        self.nearness[points] = ((pull + doubt * nearness) / (reach + doubt)).clip(0)

    def linearised(self, seen: Sightings) -> Array:
        """(n, 2, 18): each projection's derivatives by its camera's 14 and its point's 3 unknowns, and its error."""
        rows = np.empty((len(seen.xy), *JACOBIAN_SHAPE))
        turns = np.concatenate([self.rotations, np.zeros((len(self.rotations), 3, 1))], axis=2)
        points = self.anchors, self.directions, self.nearness, self.tangents()
        _linearise(turns, self.centres, linear(self.lenses), *points, seen.camera, seen.point, seen.xy, rows)
        return rows

    def errors(self, seen: Sightings) -> Array:
        """(n,) pixels."""
        return np.hypot(*self.linearised(seen)[:, :, -1].T)

    def tangents(self) -> Array:
        """(points, 2, 3): the two ways in which each direction can turn."""
        first = unit(np.cross(self.directions, np.eye(3)[np.abs(self.directions).argmin(axis=1)]))
        return np.stack([first, np.cross(self.directions, first)], axis=1)


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@kernel
def _rays(lenses: Array, camera: Array, xy: Array, rays: Array) -> None:
    for row in range(len(xy)):
        rays[row, 0], rays[row, 1] = to_ray(lenses, camera[row], xy[row, 0], xy[row, 1])


@kernel
def _linearise(
    turns: Array, centres: Array, lenses: Array, anchors: Array, directions: Array, nearness: Array, tangents: Array,
    cameras: Array, points: Array, xy: Array, rows: Array,
) -> None:  # fmt: skip
    sight, lever = np.empty(3), np.empty(3)
    for row in range(len(xy)):
        camera, point, out, depth = cameras[row], points[row], rows[row], 0.0
        for a in range(3):
            lever[a] = anchors[point, a] - centres[camera, a]
            sight[a] = directions[point, a] + nearness[point] * lever[a]
            depth += turns[camera, 2, a] * sight[a]
        jacobian(turns, lenses, camera, sight, xy[row, 0], xy[row, 1], out)
        for axis in range(2):
            first = second = nearer = 0.0
            for a in range(3):
                slope = out[axis, CAMERA_TERMS + a]
                out[axis, 3 + a] = -nearness[point] * slope
                first, second = first + slope * tangents[point, 0, a], second + slope * tangents[point, 1, a]
                nearer += slope * lever[a]
            out[axis, CAMERA_TERMS], out[axis, CAMERA_TERMS + 1], out[axis, CAMERA_TERMS + 2] = first, second, nearer
        if not (depth > 0 and abs(out[0, -1]) + abs(out[1, -1]) < BEHIND):
            out[:] = 0
            out[0, -1] = BEHIND
