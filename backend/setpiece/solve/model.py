"""A reconstruction while it is being solved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.kernels import kernel
from ..core.values import Array
from .optics import linear, to_pixel
from .tracks import Tracks


@dataclass(frozen=True)
class LensGuess:
    """What is known about a lens before any photo is placed."""

    terms: Array  # (8,) see optics.py
    size: tuple[float, float]  # working pixels
    from_exif: bool
    locked: bool = False  # the focal length is exactly the guess, and the pixels are square


@dataclass
class Model:
    guesses: tuple[LensGuess, ...]
    lenses: Array  # (lenses, 8)
    lens_of: Array  # (photos,)
    poses: Array  # (photos, 3, 4) world to camera
    placed: Array  # (photos,) bool
    tracks: Tracks
    points: Array = field(default_factory=lambda: np.zeros((0, 3)))  # one for each track
    inlier: Array = field(default_factory=lambda: np.zeros(0, np.bool_))  # the sightings that fit their point
    fixed: tuple[int, ...] = ()  # the photos whose given poses and lenses no adjustment moves

    @staticmethod
    def empty(guesses: Sequence[LensGuess], lens_of: Array, tracks: Tracks) -> Model:
        lenses, poses = np.array([guess.terms for guess in guesses]), np.tile(np.eye(3, 4), (len(lens_of), 1, 1))
        return Model(tuple(guesses), lenses, lens_of, poses, np.zeros(len(lens_of), np.bool_), tracks).over(tracks)

    def copy(self) -> Model:
        return replace(self, **{name: value.copy() for name, value in vars(self).items() if hasattr(value, "copy")})

    def over(self, tracks: Tracks) -> Model:
        """The same cameras with other tracks, which have no points yet."""
        points, inlier = np.zeros((tracks.count, 3)), np.zeros(len(tracks.track), np.bool_)
        return replace(self.copy(), tracks=tracks, points=points, inlier=inlier)

    @property
    def optics(self) -> Array:
        """(photos, 8) each photo's lens as the kernels take it."""
        return linear(self.lenses)[self.lens_of]

    @property
    def centres(self) -> Array:
        return -np.einsum("nij,ni->nj", self.poses[:, :, :3], self.poses[:, :, 3])

    @property
    def support(self) -> Array:
        """(tracks,) how many sightings fit each point: none, or at least two."""
        return np.bincount(self.tracks.track[self.inlier], minlength=self.tracks.count)

    def seen_by(self, photos: Array) -> Array:
        """(tracks,) bool: the tracks with a sighting in the photos of a mask."""
        return np.bincount(self.tracks.track[photos[self.tracks.photo]], minlength=self.tracks.count) > 0

    def count_per_photo(self, sightings: Array) -> Array:
        return np.bincount(self.tracks.photo[sightings], minlength=len(self.placed))

    def errors(self, tracks: Tracks) -> Array:
        """How far some of the sightings are from their points' projections, in working pixels."""
        errors = np.empty(len(tracks.track))
        _errors(self.poses, self.optics, self.points, tracks.track, tracks.photo, tracks.xy, errors)
        return errors

    @property
    def locked(self) -> Array:
        """(lenses,) bool."""
        return np.array([guess.locked for guess in self.guesses])

    @property
    def free(self) -> Array:
        """(photos,) bool: placed, and not fixed."""
        return self.placed & ~np.isin(np.arange(len(self.placed)), self.fixed)

    def give_own_lens(self, photo: int) -> None:
        shared = self.lens_of[photo]
        self.lens_of[photo] = len(self.lenses)
        self.guesses += (LensGuess(self.lenses[shared].copy(), self.guesses[shared].size, from_exif=False),)
        self.lenses = np.vstack([self.lenses, self.lenses[shared]])


@kernel
def _errors(poses: Array, lenses: Array, points: Array, track: Array, photo: Array, xy: Array, errors: Array) -> None:
    for row in range(len(track)):
        point = track[row]
        u, v = to_pixel(poses, lenses, photo[row], points[point, 0], points[point, 1], points[point, 2])
        errors[row] = np.sqrt((u - xy[row, 0]) ** 2 + (v - xy[row, 1]) ** 2)
