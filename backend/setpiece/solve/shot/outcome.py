"""A fit as the `Solve` that the other stages take, standing upright."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...camera.intrinsics import to_lens
from ...core.arrays import Float64, Int64
from ...core.values import Photo, Placed, Solve
from ...ingest.photos import read_pixels
from ..upright import stand_upright
from .fitting import FITS, Fit
from .starts import turn_between

EYE_HEIGHT = 1.6  # of a camera that only turns, whose floor nothing shows
_FARTHEST = 50  # usual distances; beyond it a point has a direction only
_COLOUR_SIDE = 256


def to_solve(fit: Fit, cameras: Int64, photos: Sequence[Photo], directions: bool = False) -> Solve:
    """Those of the recon's `cameras` that are solved, in its own pixels. With `directions`, depth may be made up."""
    recon, seen = fit.recon, fit.usable(fit.checkable)
    inverse_depths = recon.inverse_depths.clip(fit.inverse_depth / _FARTHEST)
    deep = (recon.inverse_depths == inverse_depths) & (
        fit.parallax | (np.arange(len(inverse_depths)) >= fit.evidence.tracks)
    )
    errors = recon.errors(seen)
    kept = (
        np.isin(seen.camera, cameras) & (errors * np.minimum(seen.weight, 1) < FITS) & (directions | deep[seen.point])
    )
    if not (fit.parallax or directions):
        kept &= np.isin(seen.point, seen.point[kept & (seen.camera >= fit.evidence.frames)])
    kept &= np.bincount(seen.point, kept)[seen.point] >= 2
    seen, errors = seen.rows(kept), errors[kept]
    points, point = np.unique(seen.point, return_inverse=True)
    lenses, placed, colours = {}, [], np.zeros((len(points), 3), np.uint8)  # type: ignore[var-annotated]
    for index in np.flatnonzero(recon.placed[cameras]).tolist():
        photo, rows = photos[index], seen.camera == cameras[index]
        lens = lenses.setdefault(to_lens(recon.lenses[cameras[index]], photo.width, photo.height), len(lenses))
        error, pixels = float(errors[rows].mean()) if rows.any() else None, seen.xy[rows].astype(np.float32)
        placed.append(Placed(index, lens, recon.poses[cameras[index]], error, point[rows].astype(np.int32), pixels))
        size = np.array((picture := read_pixels(photo, _COLOUR_SIDE)).shape[1::-1])
        column, row = (pixels / [photo.width, photo.height] * size).astype(int).clip(0, size - 1).T
        colours[point[rows]] = picture[row, column]
    positions = recon.anchors[points] + recon.points[points] / inverse_depths[points, None]
    return Solve(tuple(lenses), tuple(placed), (), positions, colours)


def on_given_spot(fit: Fit, poses: Mapping[int, Float64]) -> Fit:
    """Turned and shifted, so that its frames fall on those of an earlier solve from one spot."""
    frames, recon = [frame for frame in poses if fit.recon.placed[frame]], fit.recon.copy()
    given = np.array([poses[frame] for frame in frames])
    turn = turn_between(given[:, :, :3], recon.rotations[frames])
    recon.move(turn, 1, -given[0, :, 3] @ given[0, :, :3] - turn @ recon.centres[frames[0]])
    return replace(fit, recon=recon)


def stood_upright(fit: Fit, cameras: Int64, photos: Sequence[Photo]) -> Fit:
    alone = not (fit.parallax or fit.recon.placed[fit.evidence.frames :].any())
    before = to_solve(fit, cameras, photos, directions=alone)
    before = replace(before, placed=tuple(placed for placed in before.placed if len(placed.seen)))
    after = stand_upright(photos, before)
    rotation = after.placed[0].world_to_camera[:, :3].T @ before.placed[0].world_to_camera[:, :3]
    turned, recon = before.points @ rotation.T, fit.recon.copy()
    scale = float(after.points.std(axis=0).sum() / turned.std(axis=0).sum())
    spot = recon.centres[cameras[before.placed[0].photo]]
    start, end = (rotation @ spot, np.array([0, 0, EYE_HEIGHT])) if alone else (turned[0], after.points[0])
    recon.move(rotation, scale, end - scale * start)
    return replace(fit, recon=recon, inverse_depth=fit.inverse_depth / scale)
