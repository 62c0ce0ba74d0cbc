"""Cameras and points while they are being solved, for photos, shots and guided solves alike.

A point is a position, unless the reconstruction has anchors. Then it is a unit direction from its anchor, with an
inverse depth. Unlike a position, that stays well behaved for the horizon, and for a camera that hardly leaves its spot.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ...camera.intrinsics import MODEL, linear
from ...camera.kernels import UNSEEN, pixel_of, project, rays_of, to_camera
from ...camera.models import INDEX, WIDE
from ...camera.view import centres_of
from ...core.arrays import Bools, Float64, Int32, Int64, Ints, unit
from ...core.kernels import inline, kernel
from ...core.threads import spread
from ...core.vectors import Vector, plus, row
from .observations import NO_TRACKS, Observations, Tracks

WORTH_A_THREAD = 5000  # observations


@dataclass(frozen=True)
class LensPrior:
    """What is known about a lens before any camera is placed."""

    intrinsics: Float64
    size: tuple[float, float]  # in the solver's pixels
    from_exif: bool
    locked: bool = False  # the focal length is exactly this one, and the pixels are square


class Geometry(NamedTuple):
    """A reconstruction as kernels take it."""

    poses: Float64
    lenses: Float64  # each camera's, in linear form
    points: Float64
    anchors: Float64
    inverse_depths: Float64


@dataclass
class Reconstruction:
    priors: tuple[LensPrior, ...]
    lenses: Float64  # one row of intrinsics for each lens
    lens_of: Int64  # (cameras,)
    poses: Float64  # (cameras, 3, 4) world to camera
    placed: Bools  # (cameras,)
    held: Bools  # (cameras,) those whose given poses and lenses no adjustment moves
    corrections: Float64  # (cameras, n) terms that are added to the logarithm of each one's depth map, if it has one
    points: Float64 = field(default_factory=lambda: np.zeros((0, 3)))
    anchors: Float64 = field(default_factory=lambda: np.zeros((0, 3)))
    inverse_depths: Float64 = field(default_factory=lambda: np.zeros(0))
    tracks: Tracks = NO_TRACKS
    inlier: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))  # the rows of `tracks` that fit their point
    support: Int64 = field(default_factory=lambda: np.zeros(0, np.int64))  # each point's inliers: none, or several

    @classmethod
    def empty(cls, priors: Sequence[LensPrior], lens_of: Int64) -> Self:
        lenses, count = np.array([prior.intrinsics for prior in priors]), len(lens_of)
        poses, (placed, held) = np.tile(np.eye(3, 4), (count, 1, 1)), np.zeros((2, count), np.bool_)
        return cls(tuple(priors), lenses, lens_of, poses, placed, held, np.zeros((count, 0)))

    def copy(self) -> Self:
        return replace(self, **{name: one.copy() for name, one in vars(self).items() if hasattr(one, "copy")})

    def over(self, tracks: Tracks, points: Float64 | None = None) -> Self:
        """The same cameras with other tracks. Those fit `points` throughout, or else have no points yet."""
        inlier = np.full(len(tracks), points is not None)
        support = np.bincount(tracks.point[inlier], minlength=tracks.count)
        points = np.zeros((tracks.count, 3)) if points is None else points
        return replace(self.copy(), tracks=tracks, points=points, inlier=inlier, support=support)

    def with_anchors(self, count: int) -> Self:
        """The same cameras with so many points, in the form of directions and inverse depths."""
        ahead = np.tile([0.0, 0, 1], (count, 1))
        return replace(self.copy(), points=ahead, anchors=np.zeros((count, 3)), inverse_depths=np.ones(count))

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.poses, linear(self.lenses)[self.lens_of], self.points, self.anchors, self.inverse_depths)

    @property
    def rotations(self) -> Float64:
        return self.poses[:, :, :3]

    @property
    def centres(self) -> Float64:
        return centres_of(self.poses)

    @property
    def sizes(self) -> Float64:
        """(cameras, 2) of their pictures."""
        return np.array([prior.size for prior in self.priors])[self.lens_of]

    @property
    def locked(self) -> Bools:
        """(lenses,)"""
        return np.array([prior.locked for prior in self.priors])

    @property
    def is_wide(self) -> Bools:
        """(cameras,) those with a fisheye or a sphere for a lens."""
        return np.isin(self.lenses[self.lens_of, MODEL], [INDEX[name] for name in WIDE])

    @property
    def free(self) -> Bools:
        return self.placed & ~self.held

    @property
    def tangents(self) -> Float64:
        """(anchors, 2, 3): the two ways in which each direction can turn."""
        directions = self.points[: len(self.anchors)]
        first = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(axis=1)]))
        return np.stack([first, np.cross(directions, first)], axis=1)

    def pose(self, cameras: Ints | slice, rotations: Float64, centres: Float64) -> None:
        self.poses[cameras] = np.concatenate([rotations, -rotations @ centres[..., None]], axis=-1)

    def move(self, rotation: Float64, scale: float, shift: Float64) -> None:
        """Cameras and anchored points go from x to scale * rotation @ x + shift."""
        self.pose(slice(None), self.rotations @ rotation.T, scale * self.centres @ rotation.T + shift)
        self.points, self.anchors = self.points @ rotation.T, scale * self.anchors @ rotation.T + shift
        self.inverse_depths = self.inverse_depths / scale

    def give_own_lens(self, camera: int) -> None:
        shared = self.lens_of[camera]
        self.lens_of[camera] = len(self.lenses)
        self.priors += (LensPrior(self.lenses[shared].copy(), self.priors[shared].size, from_exif=False),)
        self.lenses = np.vstack([self.lenses, self.lenses[shared]])

    def count_per_camera(self, rows: Bools) -> Int64:
        return np.bincount(self.tracks.camera[rows], minlength=len(self.placed))

    def rays(self, camera: int | Int32, xy: Float64) -> Float64:
        """(n, 3) unit directions in camera axes. A pixel without a ray gets the nearest."""
        return rays_of(self.geometry.lenses, np.full(len(xy), camera, np.int32), np.ascontiguousarray(xy))[0]

    def offsets(self, seen: Observations) -> Float64:
        """(n, 2) pixels from each observation to its point's projection."""
        offsets = np.empty((len(seen), 2))
        spread(_offsets, len(seen), self.geometry, seen.camera, seen.point, seen.xy, offsets, least=4 * WORTH_A_THREAD)
        return offsets

    def errors(self, seen: Observations) -> Float64:
        across, down = self.offsets(seen).T
        return np.sqrt(across * across + down * down)


@inline
def in_camera(geometry: Geometry, camera: int, point: int) -> tuple[Vector, float]:
    """A point in a camera's axes, as homogeneous coordinates."""
    place, w = row(geometry.points, point), 1.0
    if len(geometry.anchors):
        w = geometry.inverse_depths[point]
        place = plus(place, w, row(geometry.anchors, point))
    return to_camera(geometry.poses, camera, place, w), w


@kernel
def _offsets(start: int, stop: int, geometry: Geometry, camera: Int32, point: Int32, xy: Float64, out: Float64) -> None:
    for i in range(start, stop):
        seen = project(geometry.lenses, camera[i], in_camera(geometry, camera[i], point[i])[0])
        u, v = pixel_of(geometry.lenses, camera[i], seen)
        near = abs(u - xy[i, 0]) + abs(v - xy[i, 1]) < UNSEEN
        out[i, 0], out[i, 1] = (u - xy[i, 0], v - xy[i, 1]) if near else (UNSEEN, 0.0)
