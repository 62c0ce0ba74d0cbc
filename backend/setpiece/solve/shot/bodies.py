"""One large, rigid thing that moves, such as a lorry, and that a wrong camera holds still along with the set.

Its tracks are too many to stand out as strays. But the set's alone fit a camera far better than both do, and only the
set reaches all round the frame's rim.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Bools, Float64
from ..bundle.observations import Observations
from .fitting import LOSS_SCALE, Fit, sorted_out, triangulated

_TRIAL_OBSERVATIONS = 300  # for each camera, at most
_SHARES = 50, 60, 70, 80, 90  # percent of the observations that a trial takes for the set's
_GAIN = 0.07  # of their cost, that the set's tracks must win by being fitted alone
_LOSS = 0.5  # or that they may lose to a camera that only turns
_WORSE = 1.15  # times its cost in the common fit, from which a track is the mover's
_MISSES = 5  # times the set's error, that its camera leaves a mover; rolling shutter leaves any part of the set two
_DRIVES = 60  # and that a camera on one spot leaves it; a hand's sway leaves less to what is near
_VOTERS, _VOTING_FRAMES = 9, 24
_CELLS = 8  # along each side of the frame
_ALL_ROUND = 0.8  # of the rim's cells that have any tracks
_SMALLEST, _LARGEST = 0.05, 0.75  # a mover's share of the observations


def without_mover(fit: Fit) -> Fit:
    """`fit` has parallax. It comes back as it is unless it has taken a mover for part of the set."""
    seen = (common := replace(fit, fixed=None)).usable(fit.checkable)
    common = _settled(common, seen)
    some = (
        np.arange(len(fit.recon.inverse_depths)) % (1 + len(seen) // (_TRIAL_OBSERVATIONS * fit.recon.placed.sum()))
        == 0
    )
    if not (some := some & fit.fixed)[seen.point].any():
        return fit
    if tripod := _from_one_spot(common, seen, some):
        return tripod
    for order in (common.recon.inverse_depths, -common.recon.inverse_depths):
        if (trial := _widest(common, seen, some, order)) and (found := _separated(trial, common, seen)):
            return found
    return fit


def _settled(fit: Fit, seen: Observations) -> Fit:
    """Strays' points too, so that two fits' costs differ by their cameras alone."""
    return triangulated(fit, seen).adjusted_to(seen, fit.unknowns(cameras=False), 3)


def _from_one_spot(common: Fit, seen: Observations, some: Bools) -> Fit | None:
    """A camera that only turns while a lorry drives by fits one that drives by a lorry, before a set at infinity."""
    if common.recon.held.any() or common.recon.placed[common.evidence.frames :].any():
        return None
    recon = common.recon.copy()
    far = recon.inverse_depths < np.percentile(recon.inverse_depths[seen.point], 100 * (1 - _LARGEST))
    recon.poses[:, :, 3] = recon.anchors[:] = 0
    trial = replace(common, recon=recon, parallax=False, fixed=some & far).adjusted(6, 3 * LOSS_SCALE)
    return _separated(trial, common, seen) if trial.cost(trial) < (1 + _LOSS) * common.cost(trial) else None


def _widest(common: Fit, seen: Observations, some: Bools, order: Float64) -> Fit | None:
    """A mover lies at about one distance. Of the points up to each limit in `order`, those that win most alone."""
    most, best = 0.0, None
    for limit in np.percentile(order[seen.point[some[seen.point]]], _SHARES):
        trial = replace(common, fixed=some & (order <= limit)).adjusted(8, 3 * LOSS_SCALE).adjusted(2)
        before = common.cost(trial)
        if (gain := before - trial.cost(trial)) > max(most, _GAIN * before):
            most, best = gain, trial
    return best


def _separated(trial: Fit, common: Fit, seen: Observations) -> Fit | None:
    """Fitted to all of the set, if what that leaves out is a mover."""
    for misses in (_MISSES / 2, _MISSES, _MISSES):  # at first, part of the mover may still pull the camera
        settled = _settled(trial, seen)
        theirs = (mover := _misfits(settled, common, seen))[seen.point]
        if not _SMALLEST < theirs.mean() < _LARGEST:
            return None
        errors = settled.recon.errors(seen) * seen.weight
        if np.median(errors[theirs]) < (misses if trial.parallax else _DRIVES) * np.median(errors[~theirs]):
            return None
        trial = sorted_out(replace(trial, mover=mover)).adjusted(8)
    return trial if _is_surrounded(common, seen, mover) else None


def _misfits(trial: Fit, common: Fit, seen: Observations) -> Bools:
    """(points,) bool. A point goes with most of its neighbours in the picture."""
    count = len(trial.recon.points)
    own, shared = (np.bincount(seen.point, one.losses(seen) + 0.1, count) + 1e-9 for one in (trial, common))
    votes = np.log(own / ((_WORSE if trial.parallax else 1 + 2 * _LOSS) * shared)).clip(-1, 1)
    sums, cameras = votes.copy(), np.unique(seen.camera)
    for camera in cameras[:: 1 + len(cameras) // _VOTING_FRAMES]:
        if len(here := seen.rows(seen.camera == camera)) > _VOTERS:
            sums[here.point] += votes[here.point][KDTree(here.xy).query(here.xy, _VOTERS)[1]].sum(axis=1)
    return sums > 0


def _is_surrounded(fit: Fit, seen: Observations, points: Bools) -> bool:
    """Whether the others surround these. A floor, or all that is near, has the frame's lower rim to itself."""
    seen = seen.rows(seen.camera < fit.evidence.frames)
    column, row = (seen.xy / fit.evidence.priors[0].size * _CELLS).astype(int).clip(0, _CELLS - 1).T
    on_rim, theirs = (column % (_CELLS - 1) == 0) | (row % (_CELLS - 1) == 0), points[seen.point]
    every, others = (np.bincount(row * _CELLS + column, share, _CELLS**2) for share in (on_rim, on_rim & ~theirs))
    return bool((others > 0.2 * every).sum() >= _ALL_ROUND * (every > 0).sum())
