"""The solver process's side of guided matching: proposals in, a `Solve` out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.threads import each
from ..core.values import Array, Placed, Solve
from ..events import Advance
from ..schema import LeftOut
from ..solve.features import read_picture
from ..solve.finish import finish
from ..solve.model import LensGuess, Model
from ..solve.optics import FOCAL
from ..solve.outcome import to_solve
from ..solve.tracks import Tracks
from ..solve.upright import stand_upright
from .adjust import SOFTNESS, Bunch, adjust
from .pairing import CLOSE, FEWEST, Matcher
from .proposals import Request
from .refine import agreed, refine
from .rig import Rig, rig_of
from .verdict import CONTRADICTED, UNSUPPORTED, judge

_VAGUEST = 0.01  # of its distance: the error that a tie point may have from its matches alone
_TEXTURED = 200  # matches of corners, in each photo
_NO_PROPOSAL = "The pretrained model could not join it to the other photos."


def solve_guided(request: Request, advance: Advance) -> Solve | None:
    """None if the photos bear out no two of the proposals, show no depth, or give no more than matching did."""
    matcher, held = Matcher(rig_of(request)), request.held
    rig, seen = refine(matcher, advance)
    verdict = judge(matcher, rig, seen)
    numbers = np.array([proposal.photo for proposal in request.proposals])
    if not held and verdict.checked.sum() <= max(1, request.rival):
        return None
    seen = {pair: evidence for pair, evidence in seen.items() if verdict.kept[list(pair)].all()}
    loose = [pair for pair in seen if not verdict.checked[list(pair)].all()]
    linked = {way: matcher.probed(rig, *way, 2 * CLOSE) for pair in loose for way in (pair, pair[::-1])}
    rig, bunches = adjust(rig, linked | matcher.with_probes(rig, agreed(seen), CLOSE), 5)
    model = _model(rig, bunches, verdict.kept)
    if not held and len(model.points) < FEWEST:
        return None
    pictures = list(each(lambda photo: read_picture(photo, len(rig.photos)), rig.photos))
    if not held and _is_textured(model, bunches):
        polished = finish(model.copy(), pictures)
        model = polished if (polished.placed == model.placed).all() else model
    found = to_solve(rig.photos, pictures, model, ())
    placed = [
        replace(one, photo=int(numbers[one.photo]), checked=bool(verdict.checked[one.photo])) for one in found.placed
    ]
    solve = replace(found, placed=tuple(placed))
    solve = _added(held, solve, rig.lens_of[verdict.kept]) if held else stand_upright(request.photos, solve)

    reasons = {one.name: one.reason for one in held.left_out} if held else {}
    for photo, contradicted in zip(rig.photos, verdict.contradicted, strict=True):
        reasons[photo.name] = CONTRADICTED if contradicted else UNSUPPORTED
    names = {request.photos[one.photo].name for one in solve.placed}
    missing = [photo.name for photo in request.photos if photo.name not in names]
    return replace(solve, left_out=tuple(LeftOut(name, reasons.get(name, _NO_PROPOSAL)) for name in missing))


def _is_textured(model: Model, bunches: Sequence[Bunch]) -> bool:
    """Where every photo has many corners, the depth maps have nothing to add but their errors."""
    corners = np.concatenate([b.camera[b.starts[1] :][b.roots[b.starts[1] :, 0].any(axis=1)] for b in bunches])
    return bool(np.bincount(corners, minlength=len(model.placed))[model.placed].min() >= _TEXTURED)


def _model(rig: Rig, bunches: Sequence[Bunch], kept: Array) -> Model:
    """The kept cameras, and the points that their matches fix."""
    parts = [(np.zeros((0, 3)), np.zeros(0, int), np.zeros(0, int), np.zeros((0, 2)))]
    parts += [_ties(rig, bunch) for bunch in bunches]
    points, track, camera, xy = (np.concatenate(column) for column in zip(*parts, strict=True))
    track += np.repeat(np.cumsum([0] + [len(part[0]) for part in parts[:-1]]), [len(part[1]) for part in parts])
    ones = np.ones(len(track))
    tracks = Tracks(track.astype(np.int32), camera.astype(np.int32), xy, ones, ones, len(points))
    sizes = dict(zip(rig.lens_of.tolist(), rig.sizes.tolist(), strict=True))
    locked = (rig.lens_leeway[:, FOCAL] == 0).tolist()
    guesses = [LensGuess(terms, sizes.get(lens, (0, 0)), True, locked[lens]) for lens, terms in enumerate(rig.lenses)]
    model = Model.empty(guesses, rig.lens_of, tracks.rows(np.argsort(track, kind="stable")))
    model.poses[:], model.placed[:], model.points[:], model.inlier[:] = rig.poses, kept, points, True
    return model


def _ties(rig: Rig, bunch: Bunch) -> tuple[Array, Array, Array, Array]:
    """Points, and for each sighting its point, camera and pixel. On an edge, that is the pixel nearest the point."""
    rows = bunch.rows(rig)[:, :2, -4:]
    fits = np.linalg.norm(rows[..., 3], axis=1) < 2 * SOFTNESS
    fits &= np.linalg.norm(bunch.roots, axis=(1, 2)) > 0.1  # probes say next to nothing
    firmness = np.linalg.eigvalsh(bunch.summed(rows[..., :3].swapaxes(1, 2) @ rows[..., :3] * fits[:, None, None]))
    axis = rig.poses[bunch.cameras[0], 2]
    good = firmness[:, 0] * (_VAGUEST * (bunch.points @ axis[:3] + axis[3])) ** 2 > 1
    good &= bunch.summed(fits & ~rig.held[bunch.camera]) > 0
    fits &= good[bunch.point]
    seen = np.concatenate([
        rig.project(camera, bunch.points[bunch.point[start:stop]])[0]
        for camera, start, stop in zip(bunch.cameras, bunch.starts, bunch.starts[1:], strict=False)
    ])  # fmt: skip
    xy = seen[fits] - np.einsum("nij,nj->ni", np.linalg.pinv(bunch.roots[fits]), rows[fits, :, 3])
    return bunch.points[good], (np.cumsum(good) - 1)[bunch.point[fits]], bunch.camera[fits], xy


def _added(held: Solve, found: Solve, lens_of: Array) -> Solve:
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
