"""Photos with markers to cameras in metres. docs/cameras.md describes the method."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...core.values import Photo, Solve
from ...errors import InputError
from ...events import Advance, within
from ...pretrained.similarity import Similarity
from ...schema import LeftOut
from ..photos.cameras import extended, solve
from ..upright import moved, stand_upright
from .detection import Markers, find_markers, pictures_of
from .mapping import placed_by_markers
from .measuring import UNMEASURED, measure, side_of, with_corners

_FOUND, _MATCHED = 0.1, 0.6  # shares of the time
_AMPLE_TIES = 100  # in the usual photo; with fewer, the markers tell the cameras better than matches do
_UNPLACED = "It shares too few features and markers with the placed photos to be placed with certainty."


def solve_marked(photos: Sequence[Photo], size: float, advance: Advance) -> Solve:
    """In an upright frame. `size` is the side of a marker in metres."""
    seen = find_markers(pictures_of(photos))
    found = _placed(photos, seen, within(advance, _FOUND, _MATCHED))
    if len(found.placed) < 2:
        raise InputError(f"{UNMEASURED} If they are all seen from straight ahead, give --focal.")
    if not all(len(one.seen) for one in found.placed):
        with suppress(InputError):  # a bare table has no other tie points
            found = extended(replace(found, left_out=()), photos, within(advance, _MATCHED, 1))
    side_of(measured := measure(found, seen))  # or else there is no scale, and perhaps no point to stand on
    reasons, names = {one.name: one.reason for one in found.left_out}, {photos[one.photo].name for one in found.placed}
    left_out = tuple(LeftOut(one.name, reasons.get(one.name, _UNPLACED)) for one in photos if one.name not in names)
    found = stand_upright(photos, replace(with_corners(found, measured), left_out=left_out))
    advance(1.0)
    return replace(moved(found, to_scale(found, seen, size)), scale="markers")


def to_scale(found: Solve, seen: Markers, size: float) -> Similarity:
    """What makes the markers' side `size`. Raises InputError if the cameras do not bear them out."""
    return Similarity(size / side_of(measure(found, seen)), np.eye(3), np.zeros(3))


def _placed(photos: Sequence[Photo], seen: Markers, advance: Advance) -> Solve:
    """By matching where it is sound, and by the markers where it is not. A marker's side is 1."""
    try:
        matched = solve(photos, advance)
    except InputError:
        return placed_by_markers(photos, seen, None)
    if 2 * len(matched.placed) > len(photos) and np.median([len(one.seen) for one in matched.placed]) > _AMPLE_TIES:
        return _completed(photos, seen, matched)
    found = [placed_by_markers(photos, seen, None)]
    with suppress(InputError):
        found.append(_completed(photos, seen, matched))
    return max(found, key=lambda one: len(one.placed))


def _completed(photos: Sequence[Photo], seen: Markers, matched: Solve) -> Solve:
    scaled, all_placed = moved(matched, to_scale(matched, seen, 1)), [one.photo for one in matched.placed]
    return scaled if np.isin(seen.photo, all_placed).all() else placed_by_markers(photos, seen, scaled)
