"""Whether a shot's parallax is real, judged on what a fit has not seen.

A moving camera always fits better than a tripod, since each track's depth soaks up that track's own drift. But real
depth is shared by neighbours. So each track is denied its own depth, and given theirs.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ...camera.intrinsics import FOCAL
from ..bundle.adjuster import Adjuster
from ..bundle.prior import Prior
from ..bundle.reprojection import Reprojection
from .fitting import LOSS_SCALE, Fit

_NEIGHBOURS = 3
_HELD = 1e-6  # usual inverse depths
_PLAIN = 1.5  # a moving camera's extra unknowns take up to this factor off the error of one that stood still
_FORETOLD = 1.05  # and depths from neighbours up to this one. On a true tripod they add about 4% to it
_ZOOMS, _POOR = 0.1, 1.6  # of the focal length; and expected errors, of which a true zoom leaves about one


def has_parallax(moving: Fit, tripod: Fit) -> bool:
    return tripod.error > _PLAIN * moving.error or tripod.error > _FORETOLD * _foretold(moving).error


def may_be_a_walk(tripod: Fit) -> bool:
    """A walk straight ahead looks much like a zoom, and a fit that starts from that zoom may never leave it."""
    return bool(np.ptp(tripod.recon.lenses[tripod.recon.placed, FOCAL]) > _ZOOMS and tripod.error > _POOR)


def _foretold(fit: Fit) -> Fit:
    """With each track at the depth of its neighbours, and only its direction fitted."""
    seen = (seen := fit.of_set).rows(seen.point < fit.evidence.tracks)
    recon, cameras = fit.recon.copy(), np.unique(seen.camera)
    sums, counts = np.zeros((2, len(recon.points)))
    for camera in cameras:
        if len(here := seen.rows(seen.camera == camera)) > _NEIGHBOURS:
            others = KDTree(here.xy).query(here.xy, _NEIGHBOURS + 1)[1][:, 1:]
            depths = recon.inverse_depths[here.point]
            levers = recon.anchors[here.point] - recon.centres[camera]
            away = np.linalg.norm(
                recon.points[here.point] + depths[:, None] * levers, axis=1
            )  # over that from its anchor
            sums[here.point] += np.median((depths / away)[others], axis=1) * away
            counts[here.point] += 1
    points = np.flatnonzero(counts)
    recon.inverse_depths[points] = depths = sums[points] / counts[points]
    held = Prior.on_points(points, [2], depths[:, None], _HELD * fit.inverse_depth)
    for loss_scale in (10 * LOSS_SCALE, LOSS_SCALE):
        Adjuster(recon, [Reprojection(seen, loss_scale), held], fit.unknowns(cameras=False)).adjust(2)
    return replace(fit, recon=recon)
