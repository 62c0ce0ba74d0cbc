"""A rolling shutter, and a stabiliser's moving crop. Both end as a warp for each frame: see camera/warp.py."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...camera.intrinsics import CX, CY, to_lens
from ...camera.lens import to_pixels, to_rays
from ...camera.warp import GRID, TERMS, monomials, through
from ...core.arrays import Float32, Float64, Int64, Ints
from ..bundle.observations import Observations
from ..bundle.reconstruction import Reconstruction
from ..bundle.reprojection import Reprojection
from ..bundle.residual import BY_CORRECTIONS
from ..bundle.unknowns import CORRECTIONS, Unknowns
from .fitting import FEWEST_OBSERVATIONS, LOSS_SCALE, Fit, sorted_out
from .scan import Scan

_READOUT_GAIN = 0.06  # of the cost; a global shutter's footage gives it up to 2%
_FASTEST, _READOUT, _SLOWEST = 0.08, 1.0, 1.2  # frames: the least readout that counts, its prior's sigma, the most
_CROP_GAIN = 0.2  # of the cost; a principal point for each frame takes up to 4% off a steady lens's
_LEAST_CROP = 0.002  # of the frame's long side, by which it must stray
_QUADRATIC = 6  # a warp's first terms, which hold a turn and a plane's parallax
_FLOW_RIDGE = np.array([0, 0.1, 0.1, 1, 1, 1])  # in tracks; it keeps the flow tame over a bare sky
_STENCIL = np.array([-1, 7, 7, -1]) / 12  # a frame's velocity from the four steps around it
_WOBBLE = 1e-3  # of the frame's long side: what a shake that is faster than the frames adds at its rim


class _Warped(Reprojection):
    """Of observations that each camera's corrections move, by so much of each of its (modes, TERMS, 2) warps."""

    def __init__(self, seen: Observations, modes: Float64, size: tuple[float, float]) -> None:
        super().__init__(seen, LOSS_SCALE)
        terms = monomials(2.0 * seen.xy / np.array(size) - 1)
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
    modes = _skews(fit, scan, np.unique(seen.camera))
    trial, changes = _with_modes(fit, seen, fit.unknowns(), modes, _READOUT, 2, shared=True)
    if trial.cost(fit) >= (1 - gain) * fit.cost(fit):
        return fit
    axis, modes = np.abs(readout := changes[0]).argmax(), _skews(fit, scan, np.arange(fit.evidence.frames))
    trial = sorted_out(trial.warped(_padded(fit, readout[axis] * modes[:, axis]))).adjusted(2)
    seen = trial.usable(trial.checkable)
    trial, changes = _with_modes(trial, seen, trial.unknowns(), modes[:, [axis]], _READOUT, 6, shared=True)
    if not _FASTEST < abs(time := float(readout[axis] + changes[0, 0])) < _SLOWEST:
        return fit
    return sorted_out(replace(trial, readout=(0.0, time) if axis else (time, 0.0)))


def unwobbled(fit: Fit, seen: Observations) -> Fit:
    """With each frame's own shake during its readout, of which its neighbours tell only the slow part."""
    seen, unknowns = seen.rows(fit.recon.placed[seen.camera]), fit.unknowns(lenses=False, points=False)
    if len(seen) and fit.crop and _is_given(fit):
        return _with_given_crop(fit, seen, unknowns)
    if not (len(seen) and any(fit.readout)):
        return fit
    size, time = np.array(fit.evidence.priors[0].size), GRID[:, [np.abs(fit.readout).argmax()]]
    pans, roll = np.eye(2)[:, None], (GRID * size / size.max())[:, ::-1] * [-1, 1]
    modes = through(np.array([*(time * pans), time * roll, *((time**2 - 1 / 3) * pans)]))
    return _with_modes(fit, seen, unknowns, modes[None], _WOBBLE * size.max(), 3, shared=False)[0]


def _is_given(fit: Fit) -> bool:
    return bool(fit.recon.held[: fit.evidence.frames].any())


def _with_given_crop(fit: Fit, seen: Observations, unknowns: Unknowns) -> Fit:
    """An earlier result's cameras are already recentred, so only the warps can show its crop: any quadratic ones."""
    modes, sigma = np.eye(2 * _QUADRATIC, 2 * TERMS).reshape(1, -1, TERMS, 2), _WOBBLE * fit.recon.sizes[0].max()
    return _with_modes(fit, seen, unknowns, modes, sigma, 3, shared=False)[0]


def _warps(fit: Fit) -> Float64:
    return np.zeros((len(fit.recon.placed), TERMS, 2)) if fit.evidence.warps is None else fit.evidence.warps.copy()


def _padded(fit: Fit, of_frames: Float64) -> Float64:
    """For every camera: set photos have zeros."""
    of_cameras = np.zeros((len(fit.recon.placed), *of_frames.shape[1:]))
    of_cameras[: fit.evidence.frames] = of_frames
    return of_cameras


def _with_modes(
    fit: Fit, seen: Observations, unknowns: Unknowns, modes: Float64, sigma: float, steps: int, shared: bool
) -> tuple[Fit, Float64]:
    """Adjusted along with how much of its (frames or 1, modes, TERMS, 2) warps each frame needs, and those amounts."""
    modes = _padded(fit, modes)
    wider = Unknowns.none(recon := replace(fit.recon, corrections=np.zeros(modes.shape[:2])))
    for name in ("sigmas", "means", "groups"):
        getattr(wider, name)[:, : CORRECTIONS.start] = getattr(unknowns, name)
    wider.sigmas[:, CORRECTIONS], wider.means[:, CORRECTIONS], wider.points = sigma, 0, unknowns.points
    wider.groups[:, CORRECTIONS] *= not shared
    recon = replace(fit, recon=recon).minimised(_Warped(seen, modes, fit.evidence.priors[0].size), wider, steps).recon
    warps = _warps(fit) + np.einsum("ck,ckti->cti", recon.corrections, modes)
    return replace(fit, recon=replace(recon, corrections=fit.recon.corrections)).warped(warps), recon.corrections


def _skews(fit: Fit, scan: Scan, frames: Ints) -> Float64:
    """(all frames, 2, TERMS, 2) the warps that undo a readout of one frame, across and down. Right for `frames`."""
    size, count, tracks = fit.evidence.priors[0].size, fit.evidence.frames, fit.evidence.track_ids
    moving = tracks[:0] if fit.fixed is None else tracks[~fit.fixed[: len(tracks)]]
    around = (np.arange(count)[:, None] + np.arange(len(_STENCIL)) - len(_STENCIL) // 2).clip(0, count - 2)
    steps, known = np.zeros((count - 1, _QUADRATIC, 2)), np.zeros(count - 1, np.bool_)
    seen_in = functools.lru_cache(2)(lambda frame: scan.observations([frame]))
    for frame in np.unique(around[frames[frames < count]]).tolist():
        before, after = seen_in(frame), seen_in(frame + 1)
        common, there, here = np.intersect1d(before.point, after.point, True, return_indices=True)
        if (still := np.isin(common, moving, invert=True)).sum() >= FEWEST_OBSERVATIONS:
            start, end = before.xy[there[still]], after.xy[here[still]]
            steps[frame], known[frame] = _flow((start + end) / size - 1, end - start), True
    latest = np.maximum.accumulate(np.where(known, np.arange(count - 1), known.argmax()))  # it goes on through a gap
    velocities = monomials(GRID)[:, :_QUADRATIC] @ np.einsum("s,fsti->fti", _STENCIL, steps[latest[around]])
    return through(-GRID.T[..., None] / 2 * velocities[:, None])


def _flow(places: Float64, steps: Float64) -> Float64:
    """(_QUADRATIC, 2) the smooth field that most of the (n, 2) steps follow."""
    terms, misses = monomials(places)[:, :_QUADRATIC], steps - np.median(steps, axis=0)
    for _ in range(3):
        squares = (misses**2).sum(axis=1)
        weighted = terms.T / (1 + squares / (4 * np.median(squares) + 1e-4))
        flow = np.linalg.solve(weighted @ terms + np.diag(_FLOW_RIDGE), weighted @ steps)
        misses = steps - terms @ flow
    return flow


def with_moving_crop(fit: Fit) -> Fit:
    """With a principal point for each frame, if that fits far better."""
    if not len(seen := fit.usable(fit.checkable)):
        return fit
    trial = _with_given_crop(fit, seen, fit.unknowns()) if _is_given(fit) else replace(fit, crop=True).adjusted(5)
    if trial.cost(fit) >= (1 - _CROP_GAIN) * fit.cost(fit):
        return fit
    trial = sorted_out(replace(trial, crop=True).adjusted(6)).adjusted(6)
    centres = trial.recon.lenses[np.flatnonzero(fit.recon.placed[: fit.evidence.frames])][:, [CX, CY]]
    return trial if _is_given(fit) or centres.std(axis=0).max() > _LEAST_CROP * fit.recon.sizes[0].max() else fit


def recentred(fit: Fit) -> Fit:
    """The moving crop as a part of the warps. Each camera turns to where its crop looks, so the plates stay steady."""
    frames, recon, warps = np.flatnonzero(fit.recon.placed[: fit.evidence.frames]), fit.recon.copy(), _warps(fit)
    recon.lenses[: fit.evidence.frames, [CX, CY]] = centre = np.median(recon.lenses[frames][:, [CX, CY]], axis=0)
    pixels = (GRID + 1) / 2 * recon.sizes[0]
    for frame in frames:
        cropped, steady = (to_lens(one.lenses[frame], 0, 0) for one in (fit.recon, recon))
        turn = Rotation.align_vectors([0, 0, 1], to_rays(cropped, centre)[0])[0].as_matrix()
        rays = to_rays(cropped, pixels + monomials(GRID) @ warps[frame])[0] @ turn.T
        warps[frame] = through(np.nan_to_num(to_pixels(steady, rays) - pixels))
        recon.poses[frame] = turn @ recon.poses[frame]
    return replace(fit, recon=recon).warped(warps)
