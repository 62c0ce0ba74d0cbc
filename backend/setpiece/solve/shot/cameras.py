"""A shot and its set photos to cameras. docs/shots.md describes the method."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ...camera.intrinsics import centred, to_intrinsics, to_lens
from ...camera.lens import USUAL_FOCAL
from ...camera.view import resize
from ...core.arrays import Float64, Int32, Int64
from ...core.values import Photo, Placed, Solution, Solve
from ...errors import InputError
from ...events import Advance, within
from ...ingest.cameras.reading import read_cameras
from ...ingest.footage.reading import mask_reader, read_footage
from ...ingest.limits import MAX_PHOTOS
from ...ingest.photos import read_mask
from ...schema import Frame, LeftOut, Lens
from ..bundle.reconstruction import LensPrior
from ..photos.cameras import adopt, solve
from .fitting import Evidence, Fit
from .moving import moving_areas
from .outcome import on_given_spot, stood_upright, to_solve
from .request import ShotRequest, moving_mask
from .scan import Scan, scan
from .solving import best_account, every_frame, gather

_SCANNED, _MATCHED = 0.45, 0.8  # shares of the time
_LEAST_TURN = np.radians(1.5)  # of a camera on a tripod, for its focal length to show

Given = dict[int, tuple[Lens, Float64]]  # by the recon's camera


def solve_shot(request: ShotRequest, folder: Path, advance: Advance) -> tuple[tuple[Photo, ...], Solve, Solution]:
    """Every frame and photo, their solve, and the solution. Leaves the masks of what moves in `folder`."""
    footage, notices = request.footage, list[str]()
    (scratch := folder / "scan").mkdir()
    stills, masks = read_footage(footage, notices.append), mask_reader(request.masks, footage)
    found = scan(footage, stills, masks, scratch, within(advance, 0, _SCANNED))
    _check(found, request)
    if request.focal_px:
        focal = request.focal_px / footage.shrink
        found.keys = {index: replace(key, focal_px=focal, focal_locked=True) for index, key in found.keys.items()}
    count, small = len(found.numbers), [*found.keys.values(), *request.photos]
    full = [
        *(Photo(Path(name), name, footage.width, footage.height, "", "", None) for name in found.names),
        *request.photos,
    ]
    earlier = read_cameras(full, request.cameras) if request.cameras else None
    given = {p.photo: (earlier.lenses[p.lens], p.world_to_camera) for p in earlier.placed} if earlier else {}
    spots = [pose[:, 3] @ pose[:, :3] for _, pose in given.values()]
    builds_on = request.cameras if spots and not np.allclose(spots, spots[0]) else None  # one spot gives no points
    evidence, tracks = _evidence(found, request, given if builds_on else {})

    def match(photos: Sequence[Photo]) -> Solve:
        report = within(advance, _SCANNED, _MATCHED)
        return adopt(photos, builds_on, report) if builds_on else solve(photos, report)

    fit, matched = best_account(evidence, found, request.photos, match)
    cameras = np.array([*found.keys, *range(count, len(full))])
    fit, errors = every_frame(fit if builds_on else stood_upright(fit, cameras, small), found, tracks)
    if given and not builds_on:
        fit = on_given_spot(fit, {frame: pose for frame, (_, pose) in given.items()})
    whole = _whole(fit, errors, to_solve(fit, cameras, small), cameras, request, given)
    _write_masks(fit, found, folder)
    if (
        not (fit.parallax or request.focal_px)
        and np.ptp(fit.recon.rotations[list(found.keys), 2], axis=0).max() < _LEAST_TURN
    ):
        notices.append("The camera hardly turns, so its focal length is a guess. Give the true one if you know it.")
    left_out = (*_unsolved(fit, found), *_unplaced(fit, request.photos, matched))
    shutil.rmtree(scratch)
    return tuple(full), whole, _solution(replace(whole, left_out=left_out), found, fit.parallax, notices)


def _check(found: Scan, request: ShotRequest) -> None:
    if len(found.numbers) < 2:
        raise InputError(f"{request.footage.path} has only one frame. Give it as a photo.")
    if (count := len(found.keys) + len(request.photos)) > MAX_PHOTOS:
        raise InputError(
            f"The shot needs {count} key frames and photos, and the limit is {MAX_PHOTOS}. Cut it into parts."
        )


def _evidence(found: Scan, request: ShotRequest, given: Given) -> tuple[Evidence, Int32]:
    footage, count = request.footage, len(found.numbers)
    size, locked = (footage.width / footage.shrink, footage.height / footage.shrink), bool(request.focal_px)
    focal = request.focal_px / footage.shrink if request.focal_px else USUAL_FOCAL * np.hypot(*size)
    priors = [LensPrior(centred(focal, *size), size, locked, locked)] * (count + len(request.photos))
    for camera, (lens, _) in given.items():
        priors[camera] = replace(
            priors[camera], intrinsics=to_intrinsics(lens, footage.shrink if camera < count else 1)
        )
    seen, tracks = gather(found)
    return Evidence(
        seen, count, len(tracks), tuple(priors), {camera: pose for camera, (_, pose) in given.items()}
    ), tracks


def _whole(fit: Fit, errors: Float64, some: Solve, cameras: Int64, request: ShotRequest, given: Given) -> Solve:
    """Every frame and photo, in its own pixels, with the tie points of `some`: those that are the recon's `cameras`."""
    footage, count = request.footage, fit.evidence.frames
    sighted = {int(cameras[placed.photo]): placed for placed in some.placed}
    lenses, placed = dict[Lens, int](), []
    for camera in np.flatnonzero(fit.recon.placed).tolist():
        unit = footage.shrink if camera < count else 1
        source = footage if camera < count else request.photos[camera - count]
        lens = to_lens(fit.recon.lenses[camera], source.width, source.height, unit)
        if request.focal_px and camera < count:
            lens = replace(lens, fx=request.focal_px, fy=request.focal_px)  # to the last bit
        lens, pose = given.get(camera, (lens, fit.recon.poses[camera]))
        error = None if np.isnan(errors[camera]) else float(errors[camera] * unit)
        known = sighted.get(camera)
        seen, pixels = (
            (known.seen, known.pixels * unit) if known else (np.zeros(0, np.int32), np.zeros((0, 2), np.float32))
        )
        placed.append(Placed(camera, lenses.setdefault(lens, len(lenses)), pose, error, seen, pixels))
    return replace(some, lenses=tuple(lenses), placed=tuple(placed))


def _solution(whole: Solve, found: Scan, parallax: bool, notices: list[str]) -> Solution:
    count = len(found.numbers)
    solved = [placed for placed in whole.placed if placed.photo < count]
    frames = tuple(
        Frame(
            found.numbers[placed.photo],
            found.names[placed.photo],
            placed.lens,
            tuple(map(tuple, placed.world_to_camera.tolist())),
            placed.error_px,
            whole.lenses[placed.lens].fx,
        )
        for placed in solved
    )
    keys = tuple(index for index, placed in enumerate(solved) if placed.photo in found.keys and len(placed.seen))
    placed = [replace(solved[index], photo=number) for number, index in enumerate(keys)]
    placed += [replace(photo, photo=photo.photo - count + len(keys)) for photo in whole.placed[len(solved) :]]
    return Solution(replace(whole, placed=tuple(placed)), tuple(notices), frames, keys, parallax)


def _write_masks(fit: Fit, found: Scan, folder: Path) -> None:
    size = found.keys[0].width, found.keys[0].height
    for (index, key), area in zip(found.keys.items(), moving_areas(fit, list(found.keys), *size), strict=True):
        ignored = resize(area * np.uint8(255), *size) > 127
        if (masked := read_mask(key)) is not None:
            ignored |= masked
        if ignored.any():
            (path := moving_mask(folder, found.numbers[index])).parent.mkdir(exist_ok=True)
            Image.fromarray(~ignored).save(path)


def _unsolved(fit: Fit, found: Scan) -> list[LeftOut]:
    reason = "Too little can be followed from the solved frames. It may be blurred, covered, or beyond a cut."
    runs = [
        list(run)
        for solved, run in itertools.groupby(
            found.numbers, dict(zip(found.numbers, fit.recon.placed, strict=False)).get
        )
        if not solved
    ]
    return [LeftOut(f"Frames {run[0]} to {run[-1]}" if len(run) > 1 else f"Frame {run[0]}", reason) for run in runs]


def _unplaced(fit: Fit, photos: Sequence[Photo], matched: Solve | None) -> list[LeftOut]:
    reasons = {photo.name: photo.reason for photo in matched.left_out} if matched else {}
    unplaced = [
        photo.name for photo, solved in zip(photos, fit.recon.placed[fit.evidence.frames :], strict=True) if not solved
    ]
    return [LeftOut(name, reasons.get(name, "It shares too little with the shot to be placed.")) for name in unplaced]
