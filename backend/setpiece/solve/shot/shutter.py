"""A rolling shutter, and a stabiliser's moving crop. Both end as a warp for each frame: see camera/warp.py."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from ...camera.intrinsics import CX, CY, to_lens
from ...camera.lens import to_pixels, to_rays
from ...camera.warp import GRID, TERMS, monomials, through
from ...core.arrays import Float32, Float64, Int64
from ..bundle.observations import Observations
from ..bundle.reconstruction import Reconstruction
from ..bundle.reprojection import Reprojection
from ..bundle.residual import BY_CORRECTIONS
from ..bundle.unknowns import CORRECTIONS, Unknowns
from .fitting import FEWEST_OBSERVATIONS, LOSS_SCALE, Fit, sorted_out
from .scan import Scan
import os
E=lambda k,d: float(os.environ.get(k,d))

_READOUT_GAIN = 0.06  # of the cost; a global shutter's footage gives it up to 2%
_FASTEST, _SLOWEST = 0.08, 1.2  # readouts, in frames
_CROP_GAIN = 0.2
_FLOW_TERMS = 6  # the quadratic ones, which hold a turn and a plane's parallax
_FLOW_RIDGE = np.array([0, 0.1, 0.1, E('RIDGE',1), E('RIDGE',1), E('RIDGE',1)])  # in tracks; it keeps the flow tame over a bare sky
_STENCIL = np.array([-1, 7, 7, -1]) / 12  # a frame's velocity from the four steps around it
_WOBBLE = E('WOB',1e-3)  # of the frame's long side: what a shake that is faster than the frames adds at its rim


class _Warped(Reprojection):
    """Of observations that each camera's corrections move, by so much of each of its (modes, TERMS, 2) warps."""

    def __init__(self, seen: Observations, modes: Float64, size: tuple[float, float]) -> None:
        super().__init__(seen, LOSS_SCALE)
        terms = monomials(2 * seen.xy / size - 1)
        self._start, self._slopes = seen, np.empty((len(seen), 2, modes.shape[1]))
        for camera in np.unique(seen.camera):
            rows = np.flatnonzero(seen.camera == camera)
            self._slopes[rows] = (terms[rows] @ modes[camera]).transpose(1, 2, 0)

    def errors(self, reconstruction: Reconstruction) -> Float64:
        shifts = np.einsum("nik,nk->ni", self._slopes, reconstruction.corrections[self.camera])
        self.seen = replace(self._start, xy=self._start.xy + shifts)
        return super().errors(reconstruction)

    def linearise(self, reconstruction: Reconstruction, columns: Int64, out: Float32) -> None:
        factors = self.seen.weight / np.hypot(1, self.errors(reconstruction) / LOSS_SCALE)
        super().linearise(reconstruction, columns, out)
        own = columns >= BY_CORRECTIONS
        out[..., own] = -factors[:, None, None] * self._slopes[..., columns[own] - BY_CORRECTIONS]


def unrolled(fit: Fit, scan: Scan, gain: float = _READOUT_GAIN) -> Fit:
    """With the readout that the tracks call for, if any. Footage that was turned upright has it across the frame."""
    if fit.evidence.frames < len(_STENCIL) or not len(seen := fit.usable(fit.checkable)):
        return fit
    modes = np.zeros((len(fit.recon.placed), 2, TERMS, 2))
    modes[: fit.evidence.frames] = through(-GRID.T[..., None] / 2 * _velocities(fit, scan)[:, None])
    trial, changes = _with_modes(fit, seen, fit.unknowns(), modes, 1, int(E('ST',2)), shared=True)
    readout = changes[0]
    if os.environ.get('V'): print('   RS',fit.parallax,readout,1-trial.cost(fit)/fit.cost(fit),fit.error)
    if trial.cost(fit) > (1 - gain) * fit.cost(fit):
        return fit
    axis = np.abs(readout).argmax()
    trial = sorted_out(trial.warped(readout[axis] * modes[:, axis])).adjusted(2)
    trial, changes = _with_modes(trial, trial.usable(trial.checkable), trial.unknowns(), modes[:, [axis]], 1, 6, shared=True)
    if os.environ.get('V'): print('     ',readout[axis] + changes[0, 0],trial.error)
    if not _FASTEST < abs(time := float(readout[axis] + changes[0, 0])) < _SLOWEST:
        return fit
    trial = replace(trial, readout=(0, time) if axis else (time, 0))
    return sorted_out(trial)


def unwobbled(fit: Fit, seen: Observations, unknowns: Unknowns) -> Fit:
    """Each frame's own shake during its readout, of which its neighbours tell only the slow part."""
    time, (x, y), size = GRID[:, [np.abs(fit.readout).argmax()]], GRID.T, fit.evidence.priors[0].size
    flows = np.array([[1 + 0 * x, 0 * x], [0 * x, 1 + 0 * x], [-y * size[1] / max(size), x * size[0] / max(size)]]).swapaxes(1, 2)
    modes = np.zeros((len(fit.recon.placed), 5, TERMS, 2))
    modes[: fit.evidence.frames] = through(np.concatenate([time * flows, (time**2 - 1 / 3) * flows[:2]]))
    return _with_modes(fit, seen, unknowns, modes, _WOBBLE * max(size), 3, shared=False)[0]


def _with_modes(
    fit: Fit, seen: Observations, unknowns: Unknowns, modes: Float64, sigma: float, steps: int, shared: bool
) -> tuple[Fit, Float64]:
    """Adjusted along with how much of its (cameras, modes, TERMS, 2) warps each camera needs, and those amounts."""
    none = np.zeros(modes.shape[:2])
    wider = Unknowns.none(recon := replace(fit.recon, corrections=none))
    for name in ("sigmas", "means", "groups"):
        getattr(wider, name)[:, : CORRECTIONS.start] = getattr(unknowns, name)
    wider.sigmas[:, CORRECTIONS], wider.means[:, CORRECTIONS], wider.points = sigma, 0, unknowns.points
    wider.groups[:, CORRECTIONS] *= not shared
    recon = replace(fit, recon=recon).minimised(_Warped(seen, modes, fit.evidence.priors[0].size), wider, steps).recon
    warps = np.einsum("ck,ckti->cti", recon.corrections, modes) + (0 if fit.evidence.warps is None else fit.evidence.warps)
    return replace(fit, recon=replace(recon, corrections=fit.recon.corrections)).warped(warps), recon.corrections


def _velocities(fit: Fit, scan: Scan) -> Float64:
    """(frames, len(GRID), 2) pixels a frame, at which the set moves through the picture."""
    size, count, tracks = fit.evidence.priors[0].size, fit.evidence.frames, fit.evidence.track_ids
    moving = tracks[:0] if fit.fixed is None else tracks[~fit.fixed[: len(tracks)]]
    steps, known = np.zeros((count - 1, _FLOW_TERMS, 2)), np.zeros(count - 1, np.bool_)
    for frame, (before, after) in enumerate(pairwise(scan.observations([frame]) for frame in range(count))):
        common, there, here = np.intersect1d(before.point, after.point, True, return_indices=True)
        still = np.isin(common, moving, invert=True)
        if still.sum() >= FEWEST_OBSERVATIONS:
            start, end = before.xy[there[still]], after.xy[here[still]]
            steps[frame], known[frame] = _flow((start + end) / size - 1, end - start), True
    if known.any():  # through a gap, the picture moves as at its ends
        steps = steps[np.flatnonzero(known)[np.flatnonzero(known).searchsorted(np.arange(count - 1)).clip(max=known.sum() - 1)]]
    steps = np.pad(steps, [(2, 2), (0, 0), (0, 0)], "edge")
    return monomials(GRID)[:, :_FLOW_TERMS] @ sum(share * steps[at : at + count] for at, share in enumerate(_STENCIL))


def _flow(places: Float64, steps: Float64) -> Float64:
    """(_FLOW_TERMS, 2) the smooth field that most of the (n, 2) steps follow."""
    terms, misses = monomials(places)[:, :_FLOW_TERMS], steps - np.median(steps, axis=0)
    for _ in range(3):
        squares = (misses**2).sum(axis=1)
        weighted = terms.T / (1 + squares / (4 * np.median(squares) + 1e-4))
        flow = np.linalg.solve(weighted @ terms + np.diag(_FLOW_RIDGE), weighted @ steps)
        misses = steps - terms @ flow
    return flow


def with_moving_crop(fit: Fit) -> Fit:
    """With a principal point for each frame, if that fits far better."""
    if fit.recon.held[: fit.evidence.frames].any():
        return fit
    trial = replace(fit, crop=True).adjusted(2)
    if os.environ.get('V'): print('   crop',1-trial.cost(fit)/fit.cost(fit))
    if trial.cost(fit) > (1 - _CROP_GAIN) * fit.cost(fit):
        return fit
    return sorted_out(trial.adjusted(6)).adjusted(6)


def recentred(fit: Fit) -> Fit:
    """The moving crop as a part of the warps. Each camera turns to where its crop looks, so the plates stay steady."""
    frames, recon, size = np.flatnonzero(fit.recon.placed[: fit.evidence.frames]), fit.recon.copy(), fit.evidence.priors[0].size
    warps = np.zeros((len(recon.placed), TERMS, 2)) if fit.evidence.warps is None else fit.evidence.warps.copy()
    recon.lenses[: fit.evidence.frames, [CX, CY]] = centre = np.mean(recon.lenses[frames][:, [CX, CY]], axis=0)
    pixels = (GRID + 1) / 2 * size
    for frame in frames:
        cropped, steady = (to_lens(one.lenses[frame], 0, 0) for one in (fit.recon, recon))
        turn = Rotation.align_vectors([0, 0, 1], to_rays(cropped, centre)[0])[0].as_matrix()
        rays = to_rays(cropped, pixels + monomials(GRID) @ warps[frame])[0] @ turn.T
        warps[frame], recon.poses[frame] = through(np.nan_to_num(to_pixels(steady, rays) - pixels)), turn @ recon.poses[frame]
    return replace(fit, recon=recon).warped(warps)
