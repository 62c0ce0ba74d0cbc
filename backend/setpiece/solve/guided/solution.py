"""The solver process's side of guided matching: proposals in, a `Solve` out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...core.arrays import Bools, Int64
from ...core.threads import each
from ...core.values import Placed, Solve
from ...errors import InputError
from ...events import Advance
from ...pretrained.proposals import GuidedRequest
from ...schema import LeftOut
from ..bundle.observations import Tracks
from ..bundle.reconstruction import Reconstruction
from ..bundle.reprojection import Reprojection
from ..bundle.residual import BY_CAMERA, BY_POINT, ERROR
from ..features.detect import read_picture
from ..photos.finish import finish
from ..photos.outcome import to_solve
from ..upright import stand_upright
from .adjust import LOSS_SCALE, Matched, adjust
from .cameras import DepthCameras, proposed
from .pairing import CLOSE, FEWEST, Matcher
from .refine import agreed, refine
from .verification import CONTRADICTED, UNSUPPORTED, judge

_VAGUEST = 0.01  # of its distance: the error that a tie point may have from its matches alone
_TEXTURED = 200  # matches of corners, in each photo
_NO_PROPOSAL = "The pretrained model could not join it to the other photos."


def solve_guided(request: GuidedRequest, advance: Advance) -> Solve:
    """Raises InputError if the photos bear out no two proposals, show no depth, or give no more than matching."""
    matcher, held = Matcher(proposed(request)), request.held
    recon, seen = refine(matcher, advance)
    verification = judge(matcher, recon, seen)
    numbers = np.array([proposal.photo for proposal in request.proposals])
    if not held and verification.checked.sum() <= max(1, request.rival):
        raise InputError(_NO_PROPOSAL)
    seen = {pair: evidence for pair, evidence in seen.items() if verification.kept[list(pair)].all()}
    loose = [pair for pair in seen if not verification.checked[list(pair)].all()]
    linked = {way: matcher.probed(recon, *way, 2 * CLOSE) for pair in loose for way in (pair, pair[::-1])}
    recon, matched = adjust(recon, linked | matcher.with_probes(recon, agreed(seen), CLOSE), 5)
    tied = _tied(recon, matched, verification.kept)
    if not held and len(tied.points) < FEWEST:
        raise InputError(_NO_PROPOSAL)
    pictures = list(each(lambda photo: read_picture(photo, len(recon.photos)), recon.photos))
    if not held and _is_textured(recon, matched, verification.kept):
        finished = finish(tied.copy(), pictures)
        tied = finished if (finished.placed == tied.placed).all() else tied
    found = to_solve(recon.photos, pictures, tied, ())
    placed = [
        replace(one, photo=int(numbers[one.photo]), checked=bool(verification.checked[one.photo]))
        for one in found.placed
    ]
    solve = replace(found, placed=tuple(placed))
    solve = _added(held, solve, recon.lens_of[verification.kept]) if held else stand_upright(request.photos, solve)

    reasons = {one.name: one.reason for one in held.left_out} if held else {}
    for photo, contradicted in zip(recon.photos, verification.contradicted, strict=True):
        reasons[photo.name] = CONTRADICTED if contradicted else UNSUPPORTED
    names = {request.photos[one.photo].name for one in solve.placed}
    missing = [photo.name for photo in request.photos if photo.name not in names]
    return replace(solve, left_out=tuple(LeftOut(name, reasons.get(name, _NO_PROPOSAL)) for name in missing))


def _is_textured(recon: DepthCameras, matched: Matched, kept: Bools) -> bool:
    """Where every photo has many corners, the depth maps have nothing to add but their errors."""
    found = matched.rows(slice(len(recon.points), None))
    return bool(np.bincount(found.camera, found.roots[:, 0].any(axis=1), len(kept))[kept].min() >= _TEXTURED)


def _tied(recon: DepthCameras, seen: Matched, kept: Bools) -> Reconstruction:
    """The kept cameras, and the points that their matches fix. On an edge, a point is seen at the pixel nearest it."""
    rows, count = np.empty((len(seen), 2, BY_CAMERA), np.float32), len(recon.points)
    Reprojection(seen, np.inf, seen.roots).linearise(recon, np.arange(BY_CAMERA), rows)
    fits = np.linalg.norm(rows[..., ERROR], axis=1) < 2 * LOSS_SCALE
    fits &= rows.any(axis=(1, 2)) & (np.linalg.norm(seen.roots, axis=(1, 2)) > 0.1)  # probes say next to nothing
    slopes, information = rows[fits, :, BY_POINT:], np.zeros((count, 3, 3))
    np.add.at(information, seen.point[fits], slopes.swapaxes(1, 2) @ slopes)
    axes = recon.poses[seen.camera[:count], 2]
    depths = (recon.points * axes[:, :3]).sum(axis=1) + axes[:, 3]
    good = np.linalg.eigvalsh(information)[:, 0] * (_VAGUEST * depths) ** 2 > 1
    good &= np.bincount(seen.point, fits & ~recon.held[seen.camera], count) > 0
    seen = (seen := seen.rows(fits & good[seen.point])).rows(np.argsort(seen.point, kind="stable"))
    offsets, ones = recon.offsets(seen), np.ones(len(seen))
    xy = seen.xy + offsets - np.einsum("nij,nj->ni", np.linalg.pinv(seen.roots) @ seen.roots, offsets)
    tracks = Tracks(seen.camera, (good.cumsum(dtype=np.int32) - 1)[seen.point], xy, ones, ones, int(good.sum()))
    priors = [
        replace(prior, intrinsics=own, from_exif=True) for prior, own in zip(recon.priors, recon.lenses, strict=True)
    ]
    tied = Reconstruction.empty(priors, recon.lens_of).over(tracks, recon.points[good])
    return replace(tied, poses=recon.poses, placed=kept.copy())


def _added(held: Solve, found: Solve, lens_of: Int64) -> Solve:
    """`held` with the new cameras and points. `lens_of` counts found's cameras' lenses from held's first."""
    placed: dict[int, Placed] = {one.photo: one for one in held.placed}
    lenses, slots = list(held.lenses), {lens: lens for lens in range(len(held.lenses))}
    for one, lens in zip(found.placed, lens_of.tolist(), strict=True):
        seen = one.seen + np.int32(len(held.points))
        if old := placed.get(one.photo):
            placed[one.photo] = replace(old, seen=np.append(old.seen, seen), pixels=np.vstack([old.pixels, one.pixels]))
            continue
        if slots.setdefault(lens, len(lenses)) == len(lenses):
            lenses.append(found.lenses[one.lens])
        placed[one.photo] = replace(one, lens=slots[lens], seen=seen)
    points, colours = np.vstack([held.points, found.points]), np.vstack([held.colours, found.colours])
    return Solve(tuple(lenses), tuple(placed[photo] for photo in sorted(placed)), (), points, colours)
