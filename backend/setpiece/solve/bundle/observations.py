"""Where cameras see points."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.arrays import Bools, Float64, Int32, Int64, Ints


@dataclass(frozen=True)
class Table:
    """Arrays that each have a row for the same things."""

    def __add__(self, other: Self) -> Self:
        return replace(self, **{name: np.concatenate([own, getattr(other, name)]) for name, own in self._columns()})

    def rows(self, which: Ints | Bools | slice) -> Self:
        if isinstance(which, np.ndarray) and which.dtype == np.bool_:
            which = np.flatnonzero(which)  # once for all columns
        return replace(self, **{name: column[which] for name, column in self._columns()})

    def _columns(self) -> list[tuple[str, Any]]:
        return [(f.name, value) for f in fields(self) if isinstance(value := getattr(self, f.name), np.ndarray)]


@dataclass(frozen=True)
class Observations(Table):
    camera: Int32  # (n,)
    point: Int32  # (n,)
    xy: Float64  # (n, 2) pixels
    weight: Float64  # (n,) what its error is multiplied by

    def __len__(self) -> int:
        return len(self.xy)


@dataclass(frozen=True)
class Tracks(Observations):
    """Observations of features, sorted by point. A point has at most one in each camera."""

    diameter: Float64  # (n,) of the feature, in pixels
    count: int  # of points

    @cached_property
    def starts(self) -> Int64:
        """(count + 1,) each point's first row."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.point, minlength=self.count))])

    def of_points(self, points: Ints) -> Int64:
        """The rows of some points."""
        firsts, counts = self.starts[points], self.starts[points + 1] - self.starts[points]
        return np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum())

    def of_camera(self, camera: int) -> Int64:
        """The rows of one camera."""
        return self._by_camera[camera] if camera < len(self._by_camera) else np.zeros(0, np.int64)

    def seen_by(self, cameras: Bools) -> Int64:
        """The points that the cameras of a mask see."""
        seen = np.zeros(self.count, np.bool_)
        for camera in np.flatnonzero(cameras):
            seen[self.point[self.of_camera(camera)]] = True
        return np.flatnonzero(seen)

    @cached_property
    def _by_camera(self) -> list[Int64]:
        return np.split(np.argsort(self.camera, kind="stable"), np.bincount(self.camera).cumsum())


NO_TRACKS = Tracks(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros((0, 2)), np.zeros(0), np.zeros(0), 0)
