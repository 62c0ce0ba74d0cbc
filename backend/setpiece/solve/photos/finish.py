"""From placed photos to exact cameras: patches, the lenses that they support, and one last adjustment."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.arrays import Bools, Float64
from ..bundle.reconstruction import Reconstruction
from ..features.detect import WorkingImage
from .adjusting import adjuster
from .align import aligned
from .calibration import FINE_LOSS_SCALE, calibrated, fine_sigmas, is_cropped
from .mapper import settle
from .resect import TOLERANCE
from .triangulate import triangulate

_TOLERANCE = 8.0  # in expected errors
_LOOP_TOLERANCE = 3 * TOLERANCE  # lets the two ends of a loop find each other
_FEWEST_OBSERVATIONS = 12  # for a photo to stay placed
_LOOSEST = math.radians(1)  # deviation of a turn between neighbours; true errors run up to ten times higher
_JUDGED_TOGETHER = 64  # photos; the others are held meanwhile, which keeps the time in proportion to their number


def finish(recon: Reconstruction, pictures: Sequence[WorkingImage]) -> Reconstruction:
    triangulate(recon, _LOOP_TOLERANCE)
    settle(recon)
    if not recon.inlier.any():  # the parallax was distortion
        return replace(recon, placed=np.zeros_like(recon.placed))
    matched, (recon, sigmas) = recon.tracks, calibrated(_measured(recon, fine_sigmas(recon), pictures))
    if is_cropped(recon).any():  # the patches were looked for in the wrong places
        triangulate(recon := recon.over(matched), TOLERANCE)
        recon = _measured(recon, sigmas, pictures)
    triangulate(recon, _TOLERANCE)
    while recon.free.any() and (doubtful := _doubtful(recon, sigmas)).any():
        recon.placed &= ~doubtful
        triangulate(recon, _TOLERANCE)
    if recon.free.any():
        adjuster(recon, sigmas, FINE_LOSS_SCALE).adjust(10, 1e-4)
    return recon


def _measured(recon: Reconstruction, sigmas: Float64, pictures: Sequence[WorkingImage]) -> Reconstruction:
    adjuster(recon := aligned(recon, pictures), sigmas, FINE_LOSS_SCALE).adjust(4)
    unexplained = np.median(recon.errors(recon.tracks))  # no patch is more exact than the camera model
    recon.tracks = replace(recon.tracks, weight=1 / np.hypot(1 / recon.tracks.weight, unexplained))
    adjuster(recon, sigmas, FINE_LOSS_SCALE).adjust(6)
    return recon


def turn_deviations(recon: Reconstruction, sigmas: Float64, loss_scale: float, moving: Bools) -> Float64:
    """(n, n) for the moving photos: the standard deviation of the turn between two cameras, in radians.

    The diagonal has each one's turn against the world, which means something only where other cameras are held.
    """
    photos = np.flatnonzero(moving)
    covariance = adjuster(recon, sigmas, loss_scale, moving).covariance(photos, np.arange(3))
    shared = np.einsum(
        "aibj,aibj->ab", covariance, np.tensordot(recon.rotations[photos], recon.rotations[photos], (2, 2))
    )
    own = shared.diagonal()
    return np.sqrt(np.maximum(own + own[:, None] - shared - shared.T + np.diag(own), 0))


def _doubtful(recon: Reconstruction, sigmas: Float64) -> Bools:
    """The placed photos that have few observations, or that could be turned without harm to the fit."""
    doubtful, free = recon.free & (recon.count_per_camera(recon.inlier) < _FEWEST_OBSERVATIONS), recon.free
    for some in () if doubtful.any() else np.array_split(np.flatnonzero(free), -(-free.sum() // _JUDGED_TOGETHER)):
        deviations = turn_deviations(recon, sigmas, FINE_LOSS_SCALE, np.isin(np.arange(len(free)), some))
        if len(some) == recon.placed.sum():
            np.fill_diagonal(deviations, np.inf)
        doubtful[some] = deviations.min(axis=1) > _LOOSEST
    return doubtful
