"""The bundle adjustment of photos, in which whole poses and lenses are free or held."""

from __future__ import annotations

import numpy as np

from ...camera.intrinsics import by_role
from ...camera.models.base import Role
from ...core.arrays import Bools, Float64
from ..bundle.adjuster import Adjuster
from ..bundle.observations import Tracks
from ..bundle.reconstruction import Reconstruction
from ..bundle.reprojection import Reprojection
from ..bundle.unknowns import FREE, LENS, POSE, Unknowns

LOSS_SCALE = 1.0  # working pixels; three times SIFT's usual error
# About three times the spread among real lenses, since observations err by a third of a pixel and count as one.
_FOCAL_SIGMA, _EXIF_FOCAL_SIGMA, _RADIAL_SIGMA = 0.8, 0.08, 0.1


def basic_sigmas(recon: Reconstruction) -> Float64:
    """(lenses, parameters): the focal length and the first radial term are free."""
    focal = [0 if one.locked else _EXIF_FOCAL_SIGMA if one.from_exif else _FOCAL_SIGMA for one in recon.priors]
    return by_role(recon.lenses, {Role.FOCAL: 1}) * np.c_[focal] + by_role(recon.lenses, {Role.RADIAL: _RADIAL_SIGMA})


def adjuster(
    recon: Reconstruction, sigmas: Float64 | None = None, loss_scale: float = LOSS_SCALE, moving: Bools | None = None
) -> Adjuster:
    """For the inliers. `sigmas` are those of the lenses' priors, in weighted errors of one, and 0 holds a parameter.

    `moving` limits it to some photos and the points that they see. A lens that other photos share is then held.
    """
    moving = recon.free if moving is None else moving
    sigmas = basic_sigmas(recon) if sigmas is None else sigmas.copy()
    sigmas[recon.lens_of[recon.placed & ~moving]] = 0
    seen, unknowns = inliers(recon, moving), Unknowns.none(recon)
    unknowns.sigmas[moving, POSE], unknowns.sigmas[moving, LENS] = FREE, sigmas[recon.lens_of[moving]]
    unknowns.pivots = _subject_depths(recon, seen)
    return Adjuster(recon, [Reprojection(seen, loss_scale)], unknowns)


def inliers(recon: Reconstruction, photos: Bools) -> Tracks:
    """Those of the points that some photos see."""
    if (photos == recon.placed).all():
        return recon.tracks.rows(recon.inlier)
    rows = recon.tracks.of_points(recon.tracks.seen_by(photos))
    return recon.tracks.rows(rows[recon.inlier[rows]])


def _subject_depths(recon: Reconstruction, seen: Tracks) -> Float64:
    """(photos,) the harmonic mean depth of the points that each sees, which far ones do not sway."""
    axes = recon.poses[:, 2].take(seen.camera, axis=0)
    depths = np.einsum("ni,ni->n", axes[:, :3], recon.points.take(seen.point, axis=0)) + axes[:, 3]
    counts, sums = (np.bincount(seen.camera, weights, len(recon.placed)) for weights in (None, 1 / np.abs(depths)))
    return counts / np.maximum(sums, 1e-12)
