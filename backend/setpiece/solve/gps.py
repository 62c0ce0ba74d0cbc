"""Metres, north and up from the photos' GPS. Only a turn and a scale leave this file, and never a coordinate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ..camera.view import centres_of
from ..core.arrays import Bools, Float64
from ..core.threads import each
from ..core.values import Photo, Solve
from ..ingest.photos import read_position
from ..pretrained.similarity import Similarity
from .upright import moved, standing

_EQUATOR, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84
_FEWEST = 5  # fixes; fewer can fit by chance
_INDEPENDENT = 16  # the errors of fixes drift together, so more of them than this add no certainty
_LEAST_ERROR = 0.5  # metres, however well the fixes fit
_OUTLIER = 4.0  # times the usual error
_AGREEING = 0.7  # of the fixes
_SCALE_SIGMA = 0.02  # the most at which the scale counts as real
_TILT_SIGMA = np.radians(2)  # the most at which GPS may overrule the vertical
_MIRRORED = -0.5  # the cosine of a tilt that only a wrong hemisphere explains
_UP = np.array([0.0, 0.0, 1.0])


def with_gps(photos: Sequence[Photo], solve: Solve) -> Solve:
    change = by_gps(photos, solve)
    return replace(moved(solve, change), scale="gps") if change else solve


def by_gps(photos: Sequence[Photo], solve: Solve) -> Similarity | None:
    """What takes an upright solve to metres with north along +Y, if GPS is good enough for that."""
    placed = [one for one in solve.placed if photos[one.photo].has_gps and one.checked]
    if len(placed) < _FEWEST:
        return None
    fixes = _local(np.array(list(each(lambda one: read_position(photos[one.photo]), placed))))
    centres = centres_of(np.array([one.world_to_camera for one in placed]))
    if not (has_heights := bool(np.ptp(fixes[:, 2]) > 0)):  # one is missing, or all are the same
        fixes[:, 2] = centres[:, 2] = 0
    if (kept := _agreeing(centres, fixes)).sum() < max(_FEWEST, _AGREEING * len(kept)):
        return None
    centres, fixes = centres[kept] - centres[kept].mean(axis=0), fixes[kept] - fixes[kept].mean(axis=0)
    stood = standing(_vertical(centres, fixes) if has_heights else _UP, solve)
    # Seen from above, a turn with a scale is one complex factor.
    here, there = stood.scale * centres @ stood.rotation.T @ [1, 1j, 0], fixes @ [1, 1j, 0]
    factor = np.linalg.lstsq(here[:, None], there, rcond=None)[0][0]
    if not _sigma(np.abs(factor * here - there) / np.sqrt(2)) < _SCALE_SIGMA * _rms(np.abs(factor * here)):
        return None
    scale, turn = float(abs(factor)), Rotation.from_rotvec(np.angle(factor) * _UP).as_matrix()
    return Similarity(scale * stood.scale, turn @ stood.rotation, scale * turn @ stood.shift)


def _local(positions: Float64) -> Float64:
    """(n, 3) metres east, north and up, from (n, 3) latitudes, longitudes and heights."""
    north, east, heights = positions.T
    latitude = np.radians(np.median(north))
    squash = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    across = np.radians((east - east[0] + 180) % 360 - 180) * np.cos(latitude) / squash**0.5
    along = (np.radians(north) - latitude) * (1 - _ECCENTRICITY_SQUARED) / squash**1.5
    return np.column_stack([_EQUATOR * across, _EQUATOR * along, heights])


def _agreeing(centres: Float64, fixes: Float64) -> Bools:
    """The fixes that are as far from the others as their cameras are."""
    here, there = cdist(centres, centres), cdist(fixes, fixes)
    if not (here > 0).any():
        return np.zeros(len(here), np.bool_)
    errors = np.median(np.abs(np.median(there[here > 0] / here[here > 0]) * here - there), axis=1)
    return errors <= _OUTLIER * max(np.median(errors), _LEAST_ERROR)


def _vertical(centres: Float64, fixes: Float64) -> Float64:
    """That of the fixes, if they cover an area and tell it apart from +Z. Both (n, 3) are about their means."""
    left, spreads, right = np.linalg.svd(fixes.T @ centres)
    signs = np.array([1, 1, np.linalg.det(left @ right)])
    turn = left * signs @ right
    fitted = centres @ turn.T * (spreads @ signs / (centres**2).sum())
    width = np.linalg.svd(fitted[:, :2], compute_uv=False)[1] / np.sqrt(len(fitted))
    sigma = _sigma(np.linalg.norm(fitted - fixes, axis=1)) / max(width, _LEAST_ERROR)
    return turn[2] if sigma < _TILT_SIGMA and _MIRRORED < turn[2, 2] < np.cos(2 * sigma) else _UP


def _sigma(errors: Float64) -> float:
    """Of the mean of the fixes, from what a fit leaves of each, in metres. The fit has used up two fixes' worth."""
    count = len(errors)
    return float(max(_rms(errors) * np.sqrt(count / (count - 2)), _LEAST_ERROR) / np.sqrt(min(count, _INDEPENDENT)))


def _rms(values: Float64) -> float:
    return float(np.sqrt(np.mean(values**2)))
