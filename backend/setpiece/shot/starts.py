"""First cameras for a shot: from its tracks as if it only turned, or from matching its key frames as photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..core.values import Array, Photo, Solve
from ..solve.features import working_pixel
from ..solve.optics import CX, CY, FOCAL, K1, to_terms
from .fitting import FEWEST_SIGHTINGS, NEARNESS, Evidence, Fit
from .rig import Rig, Sightings

_LOOSE = 6.0  # tracked pixels by which a turn differs from a shift, a roll and a scale
_TIE_ERROR = 0.25  # working pixels


def turning(evidence: Evidence) -> Fit | None:
    """Each frame turned and zoomed from the last as most of their tracks say. None if the tracks break off."""
    rig, seen = Rig.empty(evidence.guesses, evidence.tracks), evidence.seen
    frames, starts = np.unique(seen.camera, return_index=True)
    rows = [seen.rows(slice(*span)) for span in pairwise([*starts, len(seen.xy)])]  # type: ignore[arg-type]
    if len(frames) < 2:
        return None
    for (last, before), (frame, after) in pairwise(zip(frames, rows, strict=True)):
        _, there, here = np.intersect1d(before.point, after.point, True, return_indices=True)
        centre = rig.lenses[frame, [CX, CY]]
        if len(here) < FEWEST_SIGHTINGS:
            return None
        pixels = before.xy[there] - centre, after.xy[here] - centre
        if (warp := cv2.estimateAffinePartial2D(*pixels, ransacReprojThreshold=_LOOSE)[0]) is None:
            return None
        zoom = 0 if evidence.locked else np.log(np.hypot(*warp[:, 0]))
        rig.lenses[frame, FOCAL] = rig.lenses[last, FOCAL] + zoom
        across, down = warp[:, 2] / np.exp(rig.lenses[frame, FOCAL])
        turn = Rotation.from_rotvec([-down, across, np.arctan2(warp[1, 0], warp[0, 0])])
        rig.rotations[frame] = turn.as_matrix() @ rig.rotations[last]
    rig.solved[frames] = True
    rig.start_points(seen, NEARNESS)
    return Fit(evidence, rig, parallax=False, zoom=not evidence.locked)


def matched(evidence: Evidence, photos: Sequence[Photo], cameras: Array, solve: Solve) -> Fit:
    """`solve` is of `photos`, and `cameras` says which of the evidence's each is. Its tie points join the evidence."""
    rig, seen = Rig.empty(evidence.guesses, evidence.tracks + len(solve.points)), evidence.seen
    depths = []
    for placed in solve.placed:
        camera, terms = cameras[placed.photo], to_terms(solve.lenses[placed.lens], 1)
        rig.put(camera, placed.world_to_camera)
        kept = [FOCAL, K1] if camera < evidence.frames else slice(None)
        rig.lenses[camera, kept] = terms[kept]
        count, error = len(placed.seen), _TIE_ERROR * working_pixel(photos[placed.photo])
        points = evidence.tracks + placed.seen.astype(np.int32)
        seen += Sightings(
            np.full(count, camera, np.int32), points, placed.pixels.astype(float), np.full(count, 1 / error)
        )
        depths.append(np.linalg.norm(solve.points[placed.seen] - rig.centres[camera], axis=1))
    rig.lenses[: evidence.frames, K1] = np.median(rig.lenses[np.flatnonzero(rig.solved[: evidence.frames]), K1])
    for camera, pose in evidence.poses.items():
        rig.put(camera, pose)
        rig.lenses[camera] = evidence.guesses[camera]
    nearness = float(1 / np.median(np.concatenate(depths)))
    return Fit(replace(evidence, seen=seen), rig, parallax=True, zoom=not evidence.locked, nearness=nearness)


def turn_between(rotations: Array, others: Array) -> Array:
    """The (3, 3) turn from the world of `others` to the world of `rotations`, which are the same cameras."""
    return Rotation.from_matrix(rotations.swapaxes(1, 2) @ others).mean().as_matrix()


def among_photos(tripod: Fit, others: Fit) -> Fit:
    """A tripod's turns and lens, at the spot where matching with set photos put its key frames."""
    frames, rig = slice(0, tripod.evidence.frames), others.rig.copy()
    keys = np.flatnonzero(rig.solved[frames] & tripod.rig.solved[frames])
    turn = turn_between(tripod.rig.rotations[keys], rig.rotations[keys])
    rig.rotations[frames], rig.centres[frames] = (
        tripod.rig.rotations[frames] @ turn,
        np.median(rig.centres[keys], axis=0),
    )
    rig.lenses[frames], rig.solved[frames] = tripod.rig.lenses[frames], tripod.rig.solved[frames]
    return replace(tripod, evidence=others.evidence, rig=rig, nearness=others.nearness, fixed=None)
