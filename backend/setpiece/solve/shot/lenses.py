"""The simplest lens that a shot bears out: whether it zooms, and which distortion terms the footage can tell."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...camera.intrinsics import CX, CY, FOCAL, by_role, to_lens
from ...camera.lens import to_pixels, to_rays
from ...camera.models.base import Role
from ..bundle.adjuster import GAIN
from ..bundle.reprojection import Reprojection
from ..bundle.unknowns import LENS
from ..photos.calibration import EXTRA_GAIN
from .fitting import LOSS_SCALE, Fit, sorted_out

_ZOOM_GAIN = 0.15  # of the cost, that a focal length for each frame must win
_LEAST_ZOOM = 0.015  # of the focal length; less is what a focal length for each frame soaks up from rolling shutter
_EXTRAS = Role.SECOND_RADIAL, Role.CENTRE, Role.TANGENTIAL  # tried in turn
_STEADY = 1.5  # times the middle track's error. Only steadier ones can tell a zoom from a walk
_VAGUEST = 0.004  # of the frame's long side, that a term's standard deviation may move its corner


def calibrated(fit: Fit) -> Fit:
    """From a fit with a focal length for each frame, the one with the simplest lens that the observations bear out."""
    frames = np.flatnonzero(fit.recon.placed[: fit.evidence.frames])
    if fit.recon.held[frames].any():
        return replace(fit, zoom=False)
    if fit.zoom:
        focals, recon = fit.recon.lenses[frames, FOCAL], fit.recon.copy()
        recon.lenses[: fit.evidence.frames, FOCAL] = np.median(focals)
        steady = replace(fit, recon=recon, zoom=False).adjusted(10)
        if np.ptp(np.percentile(focals, [5, 95])) < _LEAST_ZOOM or fit.cost(fit) > (1 - _ZOOM_GAIN) * steady.cost(fit):
            fit = steady
    if _is_vague(fit, Role.RADIAL):
        recon, radial = fit.recon.copy(), np.flatnonzero(by_role(fit.recon.lenses[0], {Role.RADIAL: 1}))
        recon.lenses[: fit.evidence.frames, radial] = 0
        fit = replace(fit, recon=recon, roles=(Role.FOCAL,)).adjusted(8, 3 * LOSS_SCALE).adjusted(4)
    for role in _EXTRAS if Role.RADIAL in fit.roles else ():
        trial = replace(fit, roles=(*fit.roles, role)).adjusted(2)
        if trial.cost(fit) < (1 - EXTRA_GAIN) * fit.cost(fit) and not _is_vague(trial, role):
            fit = trial
    # The focal length lies in a long, flat valley, along which the few tracks that drift would push it.
    if not (fit.zoom and fit.parallax):
        return sorted_out(fit).adjusted(20, LOSS_SCALE / 2, GAIN / 10)
    for _ in range(2):
        fit = sorted_out(fit, _STEADY).adjusted(10, LOSS_SCALE / 2, GAIN / 10)
    return sorted_out(fit)


def _is_vague(fit: Fit, role: Role) -> bool:
    """A track's error lasts from frame to frame, so all its observations together count as one."""
    seen, frames = fit.usable(fit.checkable), np.flatnonzero(fit.recon.placed[: fit.evidence.frames])
    if not len(seen):
        return True
    lens, terms = fit.recon.lenses[frames[0]], np.flatnonzero(by_role(fit.recon.lenses[frames[0]], {role: 1}))
    unknowns = fit.unknowns()
    unknowns.sigmas[: fit.evidence.frames, LENS.start + terms] *= 100  # the footage must tell it, and not its prior
    covariance = fit.adjuster(Reprojection(seen, LOSS_SCALE), unknowns).covariance(frames[:1], LENS.start + terms)
    deviations = np.sqrt(covariance[0, :, 0].diagonal().clip(0) * len(seen) / len(np.unique(seen.point)))
    ideal, step = np.where(np.isin(np.arange(len(lens)), [FOCAL, CX, CY]), lens, 0), 1e-6
    corner = to_rays(to_lens(ideal, 0, 0), np.zeros(2))[0]
    slopes = [to_pixels(to_lens(ideal + step * np.eye(len(lens))[term], 0, 0), corner) / step for term in terms]
    return not (deviations * np.linalg.norm(slopes, axis=1) < _VAGUEST * max(fit.evidence.priors[0].size)).all()
