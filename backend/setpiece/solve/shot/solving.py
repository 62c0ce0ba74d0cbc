"""From a scan to a camera for every frame. docs/shots.md describes the method."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.spatial.transform import Rotation

from ...camera.intrinsics import FOCAL
from ...core.arrays import Float64, Int32
from ...core.values import Photo, Solve
from ...errors import InputError
from ..bundle.observations import Observations
from .bodies import without_mover
from .fitting import FITS, LOSS_SCALE, Evidence, Fit, calibrated, grown, resected, sorted_out
from .scan import Scan
from .starts import among_photos, matched, turning
from .tracker import FLOW_ERROR

_FEWEST_ADJUSTED = 40  # frames; a short baseline needs many
_PLAINLY_MOVING = 12.0  # expected errors left by a camera that only turns
_TRIPOD = 1.5  # a moving camera's extra unknowns take up to this factor off the error of one that stood still
_TIE = 1.1  # errors within this factor of each other
_FRAMES_AT_ONCE = 64
_AMPLE = 50  # tracks; a key frame with fewer keeps the camera that its tie points gave it

Matcher = Callable[[Sequence[Photo]], Solve]


def gather(scan: Scan) -> tuple[Observations, Int32]:
    """The observations in the frames that are adjusted together, and the track of each of their points."""
    keys, count = sorted(scan.keys), len(scan.numbers)
    step = max(1, count / _FEWEST_ADJUSTED)
    spans = [np.linspace(a, b, max(2, round((b - a) / step)) + 1).round() for a, b in pairwise(keys)]
    seen = scan.observations(np.unique(np.concatenate([keys, *spans])))
    seen = seen.rows(np.bincount(seen.point)[seen.point] > 1)
    tracks, points = np.unique(seen.point, return_inverse=True)
    return replace(seen, point=points.astype(np.int32)), tracks


def best_account(evidence: Evidence, scan: Scan, photos: Sequence[Photo], match: Matcher) -> tuple[Fit, Solve | None]:
    """The fit, and the matching of key frames and set photos if it builds on one."""
    tripod = swaying = None
    if start := None if any(camera < evidence.frames for camera in evidence.poses) else turning(evidence):
        start = start.adjusted(3, 10 * LOSS_SCALE)
        if start.error < _PLAINLY_MOVING:
            tripod = sorted_out(start.adjusted(5)).adjusted(5)
            swaying = _swaying(tripod)
            tripod = tripod if tripod.error < _TRIPOD * swaying.error else None
    if tripod and not photos:
        return calibrated(tripod), None
    cameras = np.array([*scan.keys, *range(evidence.frames, evidence.frames + len(photos))])
    keys = list(scan.keys.values())
    attempts = [[*_with_lenses(scan.keys, tripod or swaying), *photos]] if photos else []
    for chosen in attempts + ([] if tripod else [keys]):
        try:
            solve = match(chosen)
        except InputError:
            if evidence.poses:
                raise
            continue
        if any(placed.photo < len(scan.keys) for placed in solve.placed):
            fit = matched(evidence, chosen, cameras, solve)
            fit = sorted_out(among_photos(tripod, fit)) if tripod else grown(grown(fit).adjusted(8, 3 * LOSS_SCALE))
            fit = sorted_out(fit.adjusted(6)).adjusted(6)
            fit = without_mover(fit) if fit.parallax else fit
            if not swaying or fit.recon.placed[evidence.frames :].any() or _beats(fit, swaying):
                return calibrated(fit), solve
            break
    if not (tripod or swaying) and start:
        swaying = _swaying(start)
    best = tripod or swaying
    if not best or best.error > _PLAINLY_MOVING or np.median(best.checkable.weight) <= 1 / FLOW_ERROR:  # as in noise
        raise InputError("Too little in the footage can be followed from frame to frame to solve its camera.")
    return calibrated(best), None


def _swaying(tripod: Fit) -> Fit:
    """A short baseline nearly fits its mirror image too, with the relief inside out. Either may be found first."""
    first = replace(tripod, parallax=True, fixed=None).adjusted(8, 10 * LOSS_SCALE)  # its outliers are the parallax
    if not len(points := first.checkable.point):
        return sorted_out(first)
    recon = first.recon.copy()
    offset = np.percentile(recon.inverse_depths[points], [10, 90]).sum()
    turns = Rotation.from_rotvec(offset * np.cross(recon.centres, recon.rotations[:, 2]))
    recon.pose(slice(None), recon.rotations @ turns.as_matrix(), -recon.centres)
    recon.anchors, recon.inverse_depths = -recon.anchors, offset - recon.inverse_depths
    fits = (sorted_out(fit.adjusted(6, 3 * LOSS_SCALE)) for fit in (first, replace(first, recon=recon)))
    return sorted_out(min(fits, key=lambda fit: fit.error).adjusted(8)).adjusted(8)


def _with_lenses(keys: Mapping[int, Photo], fit: Fit | None) -> list[Photo]:
    """The key frames, with what a fit that found little or no parallax knows of them."""
    if not fit:
        return list(keys.values())
    focals = np.exp(calibrated(fit).recon.lenses[:, FOCAL]).tolist()
    return [replace(key, focal_px=focals[index], focal_locked=True, on_one_spot=True) for index, key in keys.items()]


def _beats(fit: Fit, rival: Fit) -> bool:
    """A tie goes to `fit`."""
    return bool(fit.recon.placed.sum() >= rival.recon.placed.sum() and fit.error < _TIE * rival.error)


def every_frame(fit: Fit, scan: Scan, tracks: Int32) -> tuple[Fit, Float64]:
    """Solves key frames and the rest alike from their tracks, so that none jumps. Also gives each one's mean error."""
    count = fit.evidence.frames
    runs = [range(start, min(start + _FRAMES_AT_ONCE, count)) for start in range(0, count, _FRAMES_AT_ONCE)]
    tied = fit.recon.placed & (np.bincount(_tracked(fit).camera, minlength=len(fit.recon.placed)) < _AMPLE)

    def known(run: range) -> Observations:
        seen = scan.observations(run)
        seen = seen.rows(np.isin(seen.point, tracks) & ~tied[seen.camera])
        return fit.usable(replace(seen, point=np.searchsorted(tracks, seen.point).astype(np.int32)))

    for run in runs:
        fit = resected(fit, known(run))
    solved = np.flatnonzero(fit.recon.placed[:count] & ~fit.recon.held[:count])
    if fit.zoom and len(solved) > 5:  # or its noise would shake the camera along its axis
        fit.recon.lenses[solved, FOCAL] = make_smoothing_spline(solved, fit.recon.lenses[solved, FOCAL])(solved)
    errors, adjusted = np.full(len(tied), np.nan), fit.usable(fit.checkable)
    for run in runs:
        seen = known(run)
        if fit.zoom:
            fit = fit.adjusted_to(seen, replace(fit, zoom=False).unknowns(lenses=False, points=False), 2)
        errors[run] = _mean_errors(fit, seen)[run]
    return fit, np.where(tied, _mean_errors(fit, adjusted), errors)


def _tracked(fit: Fit) -> Observations:
    seen = fit.usable(fit.checkable)
    return seen.rows(seen.point < fit.evidence.tracks)


def _mean_errors(fit: Fit, seen: Observations) -> Float64:
    """(cameras,) over the observations that fit; NaN where there are none."""
    errors = fit.recon.errors(seen)
    fitting = errors < np.maximum(FITS, 3 * LOSS_SCALE / seen.weight)
    sums, counts = (np.bincount(seen.camera, share, len(fit.recon.placed)) for share in (errors * fitting, fitting))
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
