"""Which lens parameters the photos call for, and whether each photo needs a lens of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...camera.intrinsics import ASPECT, CX, CY, by_role
from ...camera.models.base import Role
from ...core.arrays import Bools, Float32, Float64, Int64
from ..bundle.observations import Observations
from ..bundle.reconstruction import Reconstruction
from ..bundle.reprojection import Reprojection
from ..bundle.residual import BY_CORRECTIONS, BY_LENS, cauchy
from ..bundle.unknowns import LENS
from .adjusting import adjuster, basic_sigmas, inliers
from .resect import resect_linearly

FINE_LOSS_SCALE = 3.0  # in expected errors
EXTRA_GAIN = 0.03  # of a lens's cost; spare terms win up to 2% just by soaking up rolling shutter and focus breathing

_TIGHTER = 0.3  # weights now count in expected errors, which are about this many working pixels
# Tried in turn, with the sigmas of their priors.
_EXTRAS = ({Role.SECOND_RADIAL: 0.3}, {Role.CENTRE: 30.0}, {Role.TANGENTIAL: 0.01, Role.ASPECT: 0.01})
_VAGUEST = 2.5  # working pixels that a term's standard deviation may move the frame's corner
_ZOOM_PHOTOS = 4
_ZOOM_GAIN = 0.2  # of the cost, for a focal length for each photo; with one true lens they win up to 7%
_CROP_GAIN = 0.4  # for a principal point each as well
_LEAST_CROP = 0.04  # of the long side. A stabiliser shifts the centre by less, which is hard to tell from a turn
_CROP_SIGMA = 100.0  # working pixels
_PATIENCE = 50  # steps. Most trials settle in two, but a crop lies at the end of a long, curved valley
_LOST = 30.0  # expected errors

Calibrated = tuple[Reconstruction, Float64]  # and the sigmas of its lenses' priors


def fine_sigmas(recon: Reconstruction) -> Float64:
    return basic_sigmas(recon) * _TIGHTER


def calibrated(basic: Reconstruction) -> Calibrated:
    recon, sigmas, count = basic, fine_sigmas(basic), basic.placed.sum()
    fit = Reprojection(inliers(basic, basic.free), FINE_LOSS_SCALE)
    for extra in _EXTRAS if count > 2 else ():
        recon, sigmas = _with_terms(recon, sigmas, extra, fit)
    return (_with_own_lenses(basic, fit, _cost(fit, recon)) if count >= _ZOOM_PHOTOS else None) or (recon, sigmas)


def is_cropped(recon: Reconstruction) -> Bools:
    """(photos,) the free ones whose principal point is far from where it was expected."""
    shifts = (recon.lenses - [prior.intrinsics for prior in recon.priors])[recon.lens_of][:, [CX, CY]]
    return recon.free & (np.abs(shifts).max(axis=1) > _LEAST_CROP * recon.sizes.max(axis=1))


def _cost(fit: Reprojection, recon: Reconstruction) -> float:
    """A few points that a long step threw behind a camera must not decide."""
    return float(cauchy(fit.errors(recon).clip(max=_LOST) ** 2, FINE_LOSS_SCALE).sum())


def _with_own_lenses(basic: Reconstruction, fit: Reprojection, shared: float) -> Calibrated | None:
    """A lens for each photo, if that fits far better: photos do not say that they were zoomed or cropped."""
    zoomed = basic.copy()
    for photo in np.flatnonzero(basic.free & ~basic.locked[basic.lens_of]):
        if (zoomed.lens_of[zoomed.placed] == zoomed.lens_of[photo]).sum() > 1:
            zoomed.give_own_lens(photo)
    if len(zoomed.lenses) == len(basic.lenses):
        return None
    cropped, plain = zoomed.copy(), fine_sigmas(zoomed)
    focal, centre = plain * by_role(zoomed.lenses, {Role.FOCAL: 1}), by_role(zoomed.lenses, {Role.CENTRE: _CROP_SIGMA})
    alone = np.bincount(cropped.lens_of[cropped.placed], minlength=len(plain)) == 1
    for photo in np.flatnonzero(cropped.free & (alone & ~cropped.locked)[cropped.lens_of]).tolist():
        resect_linearly(cropped, photo)
    adjuster(cropped, focal + centre, FINE_LOSS_SCALE).adjust(_PATIENCE, 1e-2)
    if _cost(fit, cropped) > (1 - _ZOOM_GAIN) * shared:
        return None
    adjuster(zoomed, focal, FINE_LOSS_SCALE).adjust(3, 1e-2)
    if zooms := _cost(fit, zoomed) < (1 - _ZOOM_GAIN) * shared:
        adjuster(zoomed, plain, FINE_LOSS_SCALE).adjust(10)
        shared = _cost(fit, zoomed)
    adjuster(cropped, plain + centre, FINE_LOSS_SCALE).adjust(_PATIENCE, 1e-2)
    if _cost(fit, cropped) < (1 - _CROP_GAIN) * shared and is_cropped(cropped).any():
        return _rejoined(cropped, basic, fit), plain + centre
    return (zoomed, plain) if zooms else None


def _rejoined(cropped: Reconstruction, basic: Reconstruction, fit: Reprojection) -> Reconstruction:
    """Each group of photos has one lens again, unless that fits far worse. That pins down what was left open."""
    for lens in np.flatnonzero(np.bincount(basic.lens_of[basic.free]) > 1):
        trial, photos = cropped.copy(), basic.free & (basic.lens_of == lens)
        trial.lenses[lens], trial.lens_of[photos] = np.median(cropped.lenses[cropped.lens_of[photos]], axis=0), lens
        sigmas = fine_sigmas(trial) + by_role(trial.lenses, {Role.CENTRE: _CROP_SIGMA})
        for loss_scale in (30 * FINE_LOSS_SCALE, FINE_LOSS_SCALE):
            adjuster(trial, sigmas, loss_scale).adjust(_PATIENCE, 1e-2)
        if (1 - _CROP_GAIN) * _cost(fit, trial) < _cost(fit, cropped):
            cropped = trial
    return cropped


def _with_terms(recon: Reconstruction, sigmas: Float64, extra: dict[Role, float], fit: Reprojection) -> Calibrated:
    """Frees more terms in those lenses where they both explain much and are pinned down by the photos."""
    trial, added = recon.copy(), by_role(recon.lenses, extra)
    added[recon.locked, ASPECT] = 0
    (bundle := adjuster(trial, sigmas + added, FINE_LOSS_SCALE)).adjust(_PATIENCE, 3e-3)
    before, after = (np.bincount(recon.lens_of[fit.camera], fit.losses(one), len(sigmas)) for one in (recon, trial))
    supported, terms = after < (1 - EXTRA_GAIN) * before, np.flatnonzero(added.any(axis=0))
    if len(lenses := np.flatnonzero(supported)):
        photos = (recon.free & (recon.lens_of == lenses[:, None])).argmax(axis=1)
        deviations = np.sqrt(np.einsum("aiai->ai", bundle.covariance(photos, LENS.start + terms)).clip(0))
        supported[lenses] = (deviations * _corner_shifts(trial, photos)[:, terms] < _VAGUEST).all(axis=1)
    if not supported.any():
        return recon, sigmas
    added[~supported], trial.lenses[~supported] = 0, recon.lenses[~supported]
    adjuster(trial, sigmas + added, FINE_LOSS_SCALE).adjust(6)
    return trial, sigmas + added


def _corner_shifts(recon: Reconstruction, photos: Int64) -> Float32:
    """(photos, parameters): how many working pixels one unit of each moves the frame's corner."""
    camera, corners = photos.astype(np.int32), np.zeros((len(photos), 2))
    points = recon.centres[photos] + np.einsum("nij,ni->nj", recon.rotations[photos], recon.rays(camera, corners))
    seen = Observations(camera, np.arange(len(photos), dtype=np.int32), corners, np.ones(len(photos)))
    rows = np.empty((len(photos), 2, BY_CORRECTIONS - BY_LENS), np.float32)
    Reprojection(seen, np.inf).linearise(replace(recon, points=points), np.arange(BY_LENS, BY_CORRECTIONS), rows)
    return np.linalg.norm(rows, axis=1)
