"""First cameras for a shot: from its tracks as if it only turned, or from matching its key frames as photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ...camera.intrinsics import CX, CY, FOCAL, by_role, to_intrinsics
from ...camera.models.base import Role
from ...camera.view import centres_of
from ...core.arrays import Float64, Int64
from ...core.values import Photo, Solve
from ..bundle.observations import Observations
from ..features.detect import working_pixel
from .fitting import FEWEST_OBSERVATIONS, INVERSE_DEPTH, Evidence, Fit, start_points

_LOOSE = 6.0  # tracked pixels by which a turn differs from a shift, a roll and a scale
_TIE_ERROR = 0.25  # working pixels


def turning(evidence: Evidence) -> Fit | None:
    """Each frame turned and zoomed from the last as most of their tracks say. None if the tracks break off."""
    recon, seen = evidence.unsolved(), evidence.seen
    frames, starts = np.unique(seen.camera, return_index=True)
    rows = [seen.rows(slice(*span)) for span in pairwise([*starts, len(seen)])]
    if len(frames) < 2:
        return None
    for (last, before), (frame, after) in pairwise(zip(frames, rows, strict=True)):
        _, there, here = np.intersect1d(before.point, after.point, True, return_indices=True)
        centre = recon.lenses[frame, [CX, CY]]
        if len(here) < FEWEST_OBSERVATIONS:
            return None
        pixels = before.xy[there] - centre, after.xy[here] - centre
        if (warp := cv2.estimateAffinePartial2D(*pixels, ransacReprojThreshold=_LOOSE)[0]) is None:
            return None
        zoom = 0 if evidence.locked else np.log(np.hypot(*warp[:, 0]))
        recon.lenses[frame, FOCAL] = recon.lenses[last, FOCAL] + zoom
        across, down = warp[:, 2] / np.exp(recon.lenses[frame, FOCAL])
        turn = Rotation.from_rotvec([-down, across, np.arctan2(warp[1, 0], warp[0, 0])])
        recon.rotations[frame] = turn.as_matrix() @ recon.rotations[last]
    recon.placed[frames] = True
    start_points(recon, seen, INVERSE_DEPTH)
    return Fit(evidence, recon, parallax=False, zoom=not evidence.locked)


def matched(evidence: Evidence, photos: Sequence[Photo], cameras: Int64, solve: Solve) -> Fit:
    """`solve` is of `photos`, and `cameras` says which of the evidence's each is. Its tie points join the evidence."""
    recon, seen = evidence.unsolved(len(solve.points)), evidence.seen
    depths, radial = [], np.flatnonzero(by_role(recon.lenses[0], {Role.RADIAL: 1}))
    for placed in solve.placed:
        camera, intrinsics = cameras[placed.photo], to_intrinsics(solve.lenses[placed.lens])
        recon.poses[camera], recon.placed[camera] = placed.world_to_camera, True
        kept = [FOCAL, *radial] if camera < evidence.frames else slice(None)
        recon.lenses[camera, kept] = intrinsics[kept]
        count, error = len(placed.seen), _TIE_ERROR * working_pixel(photos[placed.photo])
        points = evidence.tracks + placed.seen.astype(np.int32)
        seen += Observations(
            np.full(count, camera, np.int32), points, placed.pixels.astype(float), np.full(count, 1 / error)
        )
        depths.append(np.linalg.norm(solve.points[placed.seen] - centres_of(recon.poses[camera]), axis=1))
    frames = recon.lenses[: evidence.frames]
    frames[:, radial] = np.median(frames[recon.placed[: evidence.frames]][:, radial], axis=0)
    for camera, pose in evidence.poses.items():
        recon.poses[camera], recon.lenses[camera], recon.placed[camera] = pose, evidence.priors[camera].intrinsics, True
    usual = float(1 / np.median(np.concatenate(depths)))
    return Fit(replace(evidence, seen=seen), recon, parallax=True, zoom=not evidence.locked, inverse_depth=usual)


def turn_between(rotations: Float64, others: Float64) -> Float64:
    """The (3, 3) turn from the world of `others` to the world of `rotations`, which are the same cameras."""
    return Rotation.from_matrix(rotations.swapaxes(1, 2) @ others).mean().as_matrix()


def among_photos(tripod: Fit, others: Fit) -> Fit:
    """A tripod's turns and lens, at the spot where matching with set photos put its key frames."""
    frames, recon = slice(0, tripod.evidence.frames), others.recon.copy()
    keys = np.flatnonzero(recon.placed[frames] & tripod.recon.placed[frames])
    turn = turn_between(tripod.recon.rotations[keys], recon.rotations[keys])
    recon.pose(frames, tripod.recon.rotations[frames] @ turn, np.median(recon.centres[keys], axis=0))
    recon.lenses[frames], recon.placed[frames] = tripod.recon.lenses[frames], tripod.recon.placed[frames]
    return replace(tripod, evidence=others.evidence, recon=recon, inverse_depth=others.inverse_depth, fixed=None)
