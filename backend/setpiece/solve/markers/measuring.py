"""Markers as solved cameras see them: their corners in space, and from those the scale."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from ...camera.lens import to_pixels, to_rays
from ...camera.view import centres_of
from ...core.arrays import Bools, Float64
from ...core.values import Solve
from ...errors import InputError
from .detection import Markers

SQUARE = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2  # a marker's corners, for a side of 1
UNMEASURED = (
    "Markers were found, but none could be measured. They must lie flat and still, and be seen from well apart."
)

_FIT, _FIT_PX = 0.03, 1.5  # a corner fits within this share of its marker's side, plus these pixels
_LEAST_ANGLE = np.radians(3)  # between a marker's rays
_SQUARENESS = 0.05  # by which its sides and diagonals may differ from a square's
_SAME_SIZE = 0.04
_GREY = 128
_PAIRS = np.array(list(combinations(range(4), 2))).T

Measured = dict[int, tuple[Float64, Markers]]  # by a marker's number: its (4, 3) corners, and the rows that fit them


def fitting(seen: Markers, offsets: Float64) -> Bools:
    """The rows whose (n, 4, 2) reprojection errors are small."""
    sides = np.linalg.norm(seen.corners - np.roll(seen.corners, 1, axis=1), axis=2).mean(axis=1)
    return np.linalg.norm(offsets, axis=2).max(axis=1) < _FIT * sides + _FIT_PX


def measure(solve: Solve, seen: Markers) -> Measured:
    """The markers that most of their cameras agree on, and that come out square."""
    seen = seen.rows(np.isin(seen.photo, [one.photo for one in solve.placed if one.checked]))
    found = {number: _triangulated(solve, seen.rows(seen.marker == number)) for number in np.unique(seen.marker)}
    return {int(number): one for number, one in found.items() if one and np.ptp(np.log(_sides(one[0]))) < _SQUARENESS}


def side_of(measured: Measured) -> float:
    """Of a marker, in the solve's units. Raises InputError where the markers do not tell it."""
    if not measured:
        raise InputError(UNMEASURED)
    sides = np.array([_sides(corners).mean() for corners, _ in measured.values()])
    views = np.array([len(rows.photo) for _, rows in measured.values()])
    alike = np.abs(np.log(sides[:, None] / sides)) < _SAME_SIZE
    usual = alike[alike.sum(axis=1).argmax()]
    if usual.mean() <= 0.5:
        raise InputError("The markers are not all of one size, so --marker-size cannot give the scale.")
    return float(np.average(sides[usual], weights=views[usual]))


def with_corners(solve: Solve, measured: Measured) -> Solve:
    """With the markers' corners as further tie points."""
    placed, points = {one.photo: one for one in solve.placed}, solve.points
    for corners, rows in measured.values():
        ids = np.arange(len(points), len(points) + len(corners), dtype=np.int32)
        points = np.vstack([points, corners])
        for photo, pixels in zip(rows.photo.tolist(), rows.corners, strict=True):
            one, error = placed[photo], np.linalg.norm(_offsets(solve, photo, corners, pixels), axis=1).mean()
            placed[photo] = replace(
                one,
                error_px=float(np.average([one.error_px or 0, error], weights=[len(one.seen), len(ids)])),
                seen=np.append(one.seen, ids),
                pixels=np.vstack([one.pixels, pixels], dtype=np.float32),
            )
    colours = np.pad(solve.colours, ((0, len(points) - len(solve.points)), (0, 0)), constant_values=_GREY)
    return replace(solve, placed=tuple(placed.values()), points=points, colours=colours)


def _sides(corners: Float64) -> Float64:
    """The side of the square, as each of its six pairs of corners tells it."""
    own, ideal = (np.linalg.norm(points[_PAIRS[0]] - points[_PAIRS[1]], axis=1) for points in (corners, SQUARE))
    return own / ideal


def _offsets(solve: Solve, photo: int, corners: Float64, pixels: Float64) -> Float64:
    one = next(one for one in solve.placed if one.photo == photo)
    local = corners @ one.world_to_camera[:, :3].T + one.world_to_camera[:, 3]
    return np.nan_to_num(to_pixels(solve.lenses[one.lens], local) - pixels, nan=1e6)


def _triangulated(solve: Solve, seen: Markers) -> tuple[Float64, Markers] | None:
    """One marker. The worst of its rows is dropped until the others fit."""
    placed = {one.photo: one for one in solve.placed}
    poses = np.array([placed[photo].world_to_camera for photo in seen.photo])
    lenses = [solve.lenses[placed[photo].lens] for photo in seen.photo]
    rays = np.array([to_rays(*pair)[0] for pair in zip(lenses, seen.corners, strict=True)]) @ poses[:, :, :3]
    across, centres = np.eye(3) - rays[..., None] * rays[..., None, :], centres_of(poses)
    kept = np.arange(len(rays))
    while len(kept) > len(rays) / 2 and (rays[kept, 0] @ rays[kept, 0].T).min() < np.cos(_LEAST_ANGLE):
        sums = np.einsum("ncij,nj->ci", across[kept], centres[kept])
        corners, rows = np.linalg.solve(across[kept].sum(axis=0), sums[..., None])[..., 0], seen.rows(kept)
        offsets = np.array([_offsets(solve, seen.photo[row], corners, seen.corners[row]) for row in kept])
        if fitting(rows, offsets).all():
            return corners, rows
        kept = np.delete(kept, np.abs(offsets).sum(axis=(1, 2)).argmax())
    return None
