"""Fitting one account of a shot to its sightings: on a tripod or moving, zooming or not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ..core.values import Array
from ..solve.optics import CX, CY, FOCAL, K1, K2, P1, P2
from .adjust import GAIN, SOFTNESS, Freedom, adjust, losses
from .rig import CAMERA_TERMS, LENS, PLACE, TURN, Rig, Sightings

NEARNESS = 0.25  # of a usual point, in a frame that has no other scale
FEWEST_SIGHTINGS = 12  # that must fit a frame's camera
FITS = 2.0  # tracked pixels within which they fit

_LEEWAY = np.array([0.3, 0.03, 10, 10, 0.1, 0.003, 0.003, 1])  # of each lens term, as `Freedom` counts it
_EXTRAS = ((K2,), (CX, CY), (P1, P2))  # lens terms that are tried in turn
_EXTRA_GAIN, _ZOOM_GAIN = 0.03, 0.15  # shares of the cost that more freedom must win; see solve/finish.py
_LEAST_ZOOM = 0.015  # of the focal length; less is what a focal length for each frame soaks up from rolling shutter
_STRAY = 3.0  # a track that errs so many times more than the middle one is not a fixed point
_BEYOND_INFINITY = -0.15  # times the usual nearness: it moves with the camera


@dataclass(frozen=True)
class Evidence:
    """The cameras are the shot's frames and then any set photos. The points are tracks and then any tie points."""

    seen: Sightings
    frames: int
    tracks: int
    guesses: Array  # (cameras, 8) lens terms
    poses: Mapping[int, Array]  # of the cameras that the user gave, whose lenses are their guesses
    locked: bool  # the focal length

    @cached_property
    def held(self) -> Array:
        return np.isin(np.arange(len(self.guesses)), list(self.poses))


@dataclass(frozen=True)
class Fit:
    evidence: Evidence
    rig: Rig
    parallax: bool
    zoom: bool
    terms: tuple[int, ...] = (FOCAL, K1)
    nearness: float = NEARNESS
    fixed: Array | None = None  # (points,) bool: those that stand still, once that has been looked into
    slack: float = 0.0  # pixels of error that the cameras' model leaves, such as rolling shutter's
    mover: Array | bool = False  # (points,) bool: those of one large thing, which a wrong camera could hold still

    def usable(self, seen: Sightings) -> Sightings:
        """Those of fixed points, weighted for the slack."""
        seen = seen if self.fixed is None else seen.rows(self.fixed[seen.point])
        return seen._replace(weight=1 / np.hypot(1 / seen.weight, self.slack))

    @property
    def checkable(self) -> Sightings:
        """Those in solved cameras, of points that have enough of them to show a mistake."""
        seen = self.evidence.seen.rows(self.rig.solved[self.evidence.seen.camera])
        needed = np.where((seen.point < self.evidence.tracks) & self.parallax & (self.evidence.frames > 2), 3, 2)
        return seen.rows(np.bincount(seen.point)[seen.point] >= needed)

    @property
    def error(self) -> float:
        """The median over the tracks' sightings, but for a mover's, in expected errors."""
        counted = (np.arange(len(self.rig.nearness)) < self.evidence.tracks) & np.logical_not(self.mover)
        seen = (seen := self.checkable).rows(counted[seen.point])
        return float(np.median(self.rig.errors(seen) * seen.weight)) if len(seen.xy) else np.inf

    def freedom(self, cameras: bool = True, lenses: bool = True, points: bool = True) -> Freedom:
        evidence = self.evidence
        own = np.arange(len(evidence.held) * CAMERA_TERMS).reshape(-1, CAMERA_TERMS)
        columns, frames = np.full_like(own, -1), slice(0, evidence.frames)
        columns[:, TURN], columns[:, PLACE] = own[:, TURN], own[:, PLACE]
        if not self.parallax:  # set photos can tell where the one spot is
            columns[frames, PLACE] = own[0, PLACE] if points and self.rig.solved[evidence.frames :].any() else -1
        for term in self.terms if lenses and not evidence.held[frames].any() else ():
            columns[frames, LENS + term] = own[0, LENS + term]
        if self.zoom or evidence.locked:
            columns[frames, LENS + FOCAL] = -1 if evidence.locked else own[frames, LENS + FOCAL]
        columns[evidence.held | (not cameras)] = -1
        return Freedom(columns, evidence.guesses, _LEEWAY, self.nearness if points else None)

    def adjusted(self, steps: int, softness: float = SOFTNESS, gain: float = GAIN) -> Fit:
        return replace(self, rig=adjust(self.rig, self.usable(self.checkable), self.freedom(), steps, softness, gain))

    def cost(self, rival: Fit) -> float:
        """Over the sightings that a rival uses."""
        return float(losses(self.rig, rival.usable(rival.checkable)).sum())


def triangulated(fit: Fit, seen: Sightings) -> Rig:
    """With the points of these sightings where the cameras see them."""
    (rig := fit.rig.copy()).start_points(seen, fit.nearness)
    return adjust(rig, seen, fit.freedom(cameras=False), 3, 10 * SOFTNESS)


def sorted_out(fit: Fit) -> Fit:
    """Puts every point where the cameras see it, and keeps those that stand still."""
    seen, barred = fit.checkable, np.broadcast_to(fit.mover, fit.rig.nearness.shape)
    if not len((seen := seen.rows(~barred[seen.point])).xy):
        return replace(fit, fixed=np.zeros_like(barred))
    rig = triangulated(fit, seen)
    errors = rig.errors(seen)
    slack = float(np.median(errors))
    counts = np.bincount(seen.point, minlength=len(rig.nearness))
    squares = np.bincount(seen.point, errors**2 / (seen.weight**-2 + slack**2), len(counts))
    spread = np.sqrt(squares / np.maximum(counts - 1.5, 1))
    fixed = (counts > 0) & (spread < _STRAY * np.median(spread[counts > 0]))
    return replace(fit, rig=rig, fixed=fixed & (rig.nearness > _BEYOND_INFINITY * fit.nearness), slack=slack / 2)


def grown(fit: Fit) -> Fit:
    """Solves the frames that tracks connect to the solved ones."""
    evidence = fit.evidence
    while True:
        fit = sorted_out(fit)
        waiting = ~fit.rig.solved[evidence.seen.camera] & (evidence.seen.camera < evidence.frames)
        rig = resected(fit, fit.usable(evidence.seen.rows(waiting)))
        if (rig.solved == fit.rig.solved).all():
            return fit
        fit = replace(fit, rig=rig)


def resected(fit: Fit, seen: Sightings) -> Rig:
    """The frames of these sightings, from the points alone. A frame counts as solved only if most of them fit."""
    seen = seen.rows(np.bincount(seen.camera)[seen.camera] >= FEWEST_SIGHTINGS)
    rig, frames = fit.rig.copy(), np.unique(seen.camera)
    _interpolate(rig, frames[~rig.solved[frames]], np.flatnonzero(rig.solved[: fit.evidence.frames]))
    for steps, softness in ((3, 30 * SOFTNESS), (3, 5 * SOFTNESS), (4, SOFTNESS)):
        rig = adjust(rig, seen, fit.freedom(lenses=False, points=False), steps, softness)
    fitting, offered = (np.bincount(seen.camera, share)[frames] for share in (rig.errors(seen) < FITS, None))
    good = fitting >= np.maximum(FEWEST_SIGHTINGS, offered / 2)
    for name in ("rotations", "centres", "lenses"):
        getattr(rig, name)[frames[~good]] = getattr(fit.rig, name)[frames[~good]]
    rig.solved[frames[good]] = True
    return rig


def _interpolate(rig: Rig, frames: Array, known: Array) -> None:
    if len(frames):
        times = np.append(known, known[-1] + 1), frames.clip(known[0], known[-1])
        rig.rotations[frames] = Slerp(times[0], Rotation.from_matrix(rig.rotations[[*known, known[-1]]]))(
            times[1]
        ).as_matrix()
        for values in (rig.centres, rig.lenses):
            values[frames] = np.column_stack([np.interp(frames, known, column) for column in values[known].T])


def calibrated(fit: Fit) -> Fit:
    """From a fit with a focal length for each frame, the one with the simplest lens that the sightings bear out."""
    frames = np.flatnonzero(fit.rig.solved[: fit.evidence.frames])
    if fit.evidence.held[frames].any():
        return replace(fit, zoom=False)
    if fit.zoom:
        focals, rig = fit.rig.lenses[frames, FOCAL], fit.rig.copy()
        rig.lenses[: fit.evidence.frames, FOCAL] = np.median(focals)
        steady = replace(fit, rig=rig, zoom=False).adjusted(10)
        if np.ptp(np.percentile(focals, [5, 95])) < _LEAST_ZOOM or fit.cost(fit) > (1 - _ZOOM_GAIN) * steady.cost(fit):
            fit = steady
    for extra in _EXTRAS:
        trial = replace(fit, terms=fit.terms + extra).adjusted(2)
        if trial.cost(fit) < (1 - _EXTRA_GAIN) * fit.cost(fit):
            fit = trial
    return sorted_out(fit).adjusted(20, gain=GAIN / 10)  # the focal length lies in a long, flat valley
