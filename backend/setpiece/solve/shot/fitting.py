"""Fitting one account of a shot to its observations: on a tripod or moving, zooming or not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ...camera.intrinsics import CX, CY, FOCAL, by_role
from ...camera.models.base import Role
from ...camera.warp import monomials
from ...core.arrays import Bools, Float64, Int32, Ints
from ..bundle.adjuster import GAIN, Adjuster
from ..bundle.observations import Observations
from ..bundle.prior import Prior
from ..bundle.reconstruction import LensPrior, Reconstruction
from ..bundle.reprojection import Reprojection
from ..bundle.residual import Residual
from ..bundle.unknowns import CENTRE, FREE, LENS, POSE, Unknowns

LOSS_SCALE = 2.5  # in expected errors
INVERSE_DEPTH = 0.25  # of a usual point, in a frame that has no other scale
FEWEST_OBSERVATIONS = 12  # that must fit a frame's camera
FITS = 2.0  # tracked pixels within which they fit

_SIGMAS = {Role.FOCAL: 0.3, Role.RADIAL: 0.03, Role.SECOND_RADIAL: 0.1, Role.CENTRE: 10, Role.TANGENTIAL: 0.003}
_CROP = 0.02  # of the frame's long side, by which a stabiliser usually shifts its crop
_DEPTH_SIGMA = 4.0  # usual inverse depths; this weakly holds each point, and the scale
_STRAY = 3.0  # a track that errs so many times more than the middle one is not a fixed point
_BEYOND_INFINITY = -0.15  # times the usual inverse depth: it moves with the camera


@dataclass(frozen=True)
class Evidence:
    """The cameras are the shot's frames and then any set photos. The points are tracks and then any tie points."""

    seen: Observations
    frames: int
    track_ids: Int32  # in the scan, of each point that is a track
    priors: tuple[LensPrior, ...]  # one for each camera
    poses: Mapping[int, Float64]  # of the cameras that the user gave, whose lenses are their priors
    warps: Float64 | None = None  # (cameras, TERMS, 2) that straighten what each has seen

    @property
    def tracks(self) -> int:
        return len(self.track_ids)

    @cached_property
    def straight(self) -> Observations:
        return self.straightened(self.seen)

    def straightened(self, seen: Observations) -> Observations:
        if self.warps is None:
            return seen
        terms = monomials(2.0 * seen.xy / np.array(self.priors[0].size) - 1)
        return replace(seen, xy=seen.xy + np.einsum("nt,nti->ni", terms, self.warps[seen.camera]))

    @property
    def locked(self) -> bool:
        """The focal length of the frames."""
        return self.priors[0].locked

    def unsolved(self, tie_points: int = 0) -> Reconstruction:
        recon = Reconstruction.empty(self.priors, np.arange(len(self.priors)))
        recon.held[list(self.poses)] = True
        return recon.with_anchors(self.tracks + tie_points)


@dataclass(frozen=True)
class Fit:
    evidence: Evidence
    recon: Reconstruction
    parallax: bool
    zoom: bool
    roles: tuple[Role, ...] = (Role.FOCAL, Role.RADIAL)  # of the lens parameters that are free
    inverse_depth: float = INVERSE_DEPTH  # of a usual point
    fixed: Bools | None = None  # the points that stand still, once that has been looked into
    slack: float = 0.0  # pixels of error that the cameras' model leaves, such as rolling shutter's
    mover: Bools | None = None  # the points of one large thing, which a wrong camera could hold still
    readout: tuple[float, float] = (0.0, 0.0)  # as in schema.Shot
    crop: bool = False  # each frame has its own principal point

    def warped(self, warps: Float64 | None) -> Fit:
        return replace(self, evidence=replace(self.evidence, warps=warps))

    def usable(self, seen: Observations) -> Observations:
        """Those of fixed points, weighted for the slack."""
        seen = seen if self.fixed is None else seen.rows(self.fixed[seen.point])
        return replace(seen, weight=(seen.weight**-2 + self.slack**2) ** -0.5)

    @property
    def checkable(self) -> Observations:
        """Those in placed cameras, of points that have enough of them to show a mistake."""
        seen = self.evidence.straight.rows(self.recon.placed[self.evidence.seen.camera])
        needed = np.where((seen.point < self.evidence.tracks) & self.parallax & (self.evidence.frames > 2), 3, 2)
        return seen.rows(np.bincount(seen.point)[seen.point] >= needed)

    @property
    def of_set(self) -> Observations:
        """The checkable ones, but for a mover's."""
        seen = self.checkable
        return seen if self.mover is None else seen.rows(~self.mover[seen.point])

    @property
    def error(self) -> float:
        """The median over the set's tracks, in expected errors."""
        seen = (seen := self.of_set).rows(seen.point < self.evidence.tracks)
        return float(np.median(self.recon.errors(seen) * seen.weight)) if len(seen) else np.inf

    def unknowns(self, cameras: bool = True, lenses: bool = True, points: bool = True) -> Unknowns:
        recon, frames = self.recon, slice(0, self.evidence.frames)
        unknowns = replace(Unknowns.none(recon), points=points)
        sigmas, groups, focal = unknowns.sigmas, unknowns.groups, LENS.start + FOCAL
        sigmas[:, POSE], groups[frames, LENS] = FREE, 0
        if not self.parallax:  # set photos can tell where the one spot is
            sigmas[frames, CENTRE], groups[frames, CENTRE] = (
                FREE if points and recon.placed[frames.stop :].any() else 0,
                0,
            )
        if lenses and not recon.held[frames].any():
            sigmas[frames, LENS] = by_role(recon.lenses[0], {role: _SIGMAS[role] for role in self.roles})
        if self.zoom or self.evidence.locked:
            sigmas[frames, focal] = 0 if self.evidence.locked else _SIGMAS[Role.FOCAL]
            groups[frames, focal] = np.arange(frames.stop)
        if self.crop:
            centre = slice(LENS.start + CX, LENS.start + CY + 1)
            sigmas[frames, centre], groups[frames, centre] = (
                _CROP * recon.sizes[0].max(),
                np.arange(frames.stop)[:, None],
            )
        sigmas[recon.held | (not cameras)] = 0
        return unknowns

    def adjusted_to(
        self, seen: Observations, unknowns: Unknowns, steps: int, loss_scale: float = LOSS_SCALE, gain: float = GAIN
    ) -> Fit:
        return self.minimised(Reprojection(seen, loss_scale), unknowns, steps, gain)

    def minimised(self, errors: Residual, unknowns: Unknowns, steps: int, gain: float = GAIN) -> Fit:
        (adjuster := self.adjuster(errors, unknowns)).adjust(steps, gain)
        return replace(self, recon=adjuster.reconstruction)

    def adjuster(self, errors: Residual, unknowns: Unknowns) -> Adjuster:
        """Of a copy."""
        residuals, usual = [errors], self.inverse_depth
        if unknowns.points:
            residuals.append(
                Prior.on_points(np.flatnonzero(np.bincount(errors.point)), [2], usual, _DEPTH_SIGMA * usual)
            )
        return Adjuster(self.recon.copy(), residuals, unknowns)

    def adjusted(self, steps: int, loss_scale: float = LOSS_SCALE, gain: float = GAIN) -> Fit:
        return self.adjusted_to(self.usable(self.checkable), self.unknowns(), steps, loss_scale, gain)

    def losses(self, seen: Observations) -> Float64:
        return Reprojection(seen, LOSS_SCALE).losses(self.recon)

    def cost(self, rival: Fit) -> float:
        """Over the observations that a rival uses."""
        return float(self.losses(rival.usable(replace(rival, evidence=self.evidence).checkable)).sum())


def start_points(recon: Reconstruction, seen: Observations, usual: float) -> None:
    """Each goes on the ray of its first observation, where it suits the others best, or else at the `usual` depth."""
    (points, first), centres = np.unique(seen.point, return_index=True), recon.centres[seen.camera]
    rays = np.einsum("nij,ni->nj", recon.rotations[seen.camera], recon.rays(seen.camera, seen.xy))
    recon.anchors[points], recon.points[points] = centres[first], rays[first]
    across, off = np.cross(rays, recon.anchors[seen.point] - centres), np.cross(rays, recon.points[seen.point])
    pull, reach = (np.bincount(seen.point, np.einsum("ni,ni->n", across, other))[points] for other in (-off, across))
    doubt = (1e-3 / usual) ** 2  # a baseline whose parallax is about a pixel
    recon.inverse_depths[points] = ((pull + doubt * usual) / (reach + doubt)).clip(0)


def triangulated(fit: Fit, seen: Observations) -> Fit:
    """With the points of these observations where the cameras see them."""
    start_points(recon := fit.recon.copy(), seen, fit.inverse_depth)
    return replace(fit, recon=recon).adjusted_to(seen, fit.unknowns(cameras=False), 3, 10 * LOSS_SCALE)


def sorted_out(fit: Fit, stray: float = _STRAY) -> Fit:
    """Puts every point where the cameras see it, and keeps those that stand still."""
    counts = np.bincount((seen := fit.of_set).point, minlength=len(fit.recon.points))
    if not len(seen):
        return replace(fit, fixed=counts > 0)
    fit = triangulated(fit, seen)
    slack = float(np.median(errors := fit.recon.errors(seen)))
    squares = np.bincount(seen.point, errors**2 / (seen.weight**-2 + slack**2), len(counts))
    spread = np.sqrt(squares / np.maximum(counts - 1.5, 1))
    fixed = (counts > 0) & (spread < stray * np.median(spread[counts > 0]))
    return replace(
        fit, fixed=fixed & (fit.recon.inverse_depths > _BEYOND_INFINITY * fit.inverse_depth), slack=slack / 2
    )


def grown(fit: Fit) -> Fit:
    """Places the frames that tracks connect to the placed ones."""
    seen = fit.evidence.straight
    while True:
        before = sorted_out(fit)
        waiting = ~fit.recon.placed[seen.camera] & (seen.camera < fit.evidence.frames)
        fit = resected(before, before.usable(seen.rows(waiting)))
        if (fit.recon.placed == before.recon.placed).all():
            return before


def resected(fit: Fit, seen: Observations) -> Fit:
    """The frames of these observations, from the points alone. A frame counts as placed only if most of them fit."""
    seen = seen.rows(np.bincount(seen.camera)[seen.camera] >= FEWEST_OBSERVATIONS)
    old, frames = fit.recon, np.unique(seen.camera)
    _interpolate(recon := old.copy(), frames[~old.placed[frames]], np.flatnonzero(old.placed[: fit.evidence.frames]))
    fit, unknowns = replace(fit, recon=recon), fit.unknowns(lenses=False, points=False)
    for steps, loss_scale in ((3, 30 * LOSS_SCALE), (3, 5 * LOSS_SCALE), (4, LOSS_SCALE)):
        recon = (fit := fit.adjusted_to(seen, unknowns, steps, loss_scale)).recon
    fitting, offered = (np.bincount(seen.camera, share)[frames] for share in (recon.errors(seen) < FITS, None))
    bad = frames[~(good := fitting >= np.maximum(FEWEST_OBSERVATIONS, offered / 2))]
    recon.poses[bad], recon.lenses[bad], recon.placed[frames[good]] = old.poses[bad], old.lenses[bad], True
    return fit


def _interpolate(recon: Reconstruction, frames: Ints, known: Ints) -> None:
    def between(values: Float64) -> Float64:
        return np.column_stack([np.interp(frames, known, column) for column in values[known].T])

    if len(frames):
        turns = Slerp(np.append(known, known[-1] + 1), Rotation.from_matrix(recon.rotations[[*known, known[-1]]]))
        recon.pose(frames, turns(frames.clip(known[0], known[-1])).as_matrix(), between(recon.centres))
        recon.lenses[frames] = between(recon.lenses)
