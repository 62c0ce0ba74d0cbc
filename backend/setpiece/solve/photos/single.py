"""A camera for one photo."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...camera.lens import USUAL_FOCAL
from ...core.values import Photo, Placed, Solve
from ...ingest.photos import read_pixels
from ...pretrained.chunks import grid
from ...pretrained.corrections import depth_at
from ...pretrained.proposals import Proposal
from ...schema import Lens
from ..upright import SUBJECT_DISTANCE, level_axes, stand_on
from .vanishing import perspective

_SIGMA, _MODEL_SIGMA, _NO_SIGMA = 0.45, 0.1, 1e-4  # of the focal length's logarithm
_EYE_HEIGHT = 1.6
_LEVEL = np.array([0.0, -1.0, 0.0])
_POINTS = 40  # along each side


def solve_single(photo: Photo, proposal: Proposal | None) -> tuple[Solve, list[str]]:
    """And what the user should know of it. With a proposal, points of its depth stand in for tie points."""
    if photo.focal_px:
        focal, sigma = photo.focal_px, _NO_SIGMA
    elif proposal:
        focal, sigma = proposal.focal, _MODEL_SIGMA
    else:
        focal, sigma = USUAL_FOCAL * float(np.hypot(photo.width, photo.height)), _SIGMA
    found, notes = perspective(photo, focal, sigma), []
    if found.focal is None and sigma != _NO_SIGMA:
        found = perspective(photo, focal, _NO_SIGMA)
        if not proposal:
            notes.append(
                "Neither EXIF nor straight lines tell the focal length, so it is a guess. Give it with --focal."
            )
    if found.up is None:
        notes.append("The photo has too few straight lines to be levelled, so its camera is taken to be level.")
    focal, up = photo.focal_px or found.focal or focal, _LEVEL if found.up is None else found.up
    lens = Lens(photo.width, photo.height, focal, focal, photo.width / 2, photo.height / 2)
    camera = Placed(0, 0, np.eye(3, 4), None, np.zeros(0, np.int32), np.zeros((0, 2), np.float32))
    if not proposal:
        rotation = level_axes(up, np.eye(3)[None]).T
        pose = np.column_stack([rotation, -rotation @ [0, -SUBJECT_DISTANCE, _EYE_HEIGHT]])
        placed = (replace(camera, world_to_camera=pose),)
        return Solve((lens,), placed, (), np.zeros((0, 3)), np.zeros((0, 3), np.uint8)), notes

    shares = grid(_POINTS, _POINTS)
    depths = np.exp(depth_at(proposal.depth, shares))
    shares, depths = shares[np.isfinite(depths)], depths[np.isfinite(depths)]
    pixels, sketch = shares * [photo.width, photo.height], read_pixels(photo, 4 * _POINTS)
    points = np.column_stack([(pixels - [lens.cx, lens.cy]) / focal, np.ones(len(pixels))]) * depths[:, None]
    column, row = (shares * sketch.shape[1::-1]).astype(int).T
    camera = replace(
        camera, seen=np.arange(len(points), dtype=np.int32), pixels=pixels.astype(np.float32), checked=False
    )
    return stand_on(up, Solve((lens,), (camera,), (), points, sketch[row, column])), notes
