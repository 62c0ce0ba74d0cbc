"""The solve stage. Photos are matched first, and a pretrained model helps with what that leaves out."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera.view import centres_of
from ..core.values import Photo, Solution, Solve
from ..errors import InputError
from ..events import Advance, Solved, within
from ..ingest.cameras.finding import model_files
from ..ingest.footage.base import Footage, digest_of
from ..pretrained.catalogue import Task, models_for
from ..pretrained.proposals import GuidedRequest, Proposal
from ..result.manifest import digest
from ..solve.shot.request import ShotRequest
from . import dense
from .requests import PhotosRequest, SingleRequest
from .run import Run
from .solver_process import solve_apart

_MATCHING_SHARE = 0.6  # of the stage's time, where a model may follow
_FEW = 7  # so few photos, or half of all, may have been placed with a wrong lens, and are solved anew with the rest
_ATTEMPTS = 3  # each asks the model again about those still left out, with the cameras that are exact by then
_PREVIEW_POINTS = 2000
_LEAST_TRAVEL = 0.02  # of the usual distance of what a shot's cameras see: about a degree of parallax


def solve_settings(run: Run) -> object:
    photos, footage, given = run.inputs.photos, run.inputs.footage, run.options.cameras
    common = [(photo.name, photo.digest) for photo in photos], given and list(map(digest, model_files(given)))
    lock = run.options.focal and run.options.focal / run.options.sensor, run.options.marker_size
    return common, lock, (footage.digest, digest_of(*_shot_request(run, footage).masks)) if footage else run.model


def solve(run: Run, work: Path, advance: Advance) -> None:
    """Leaves the solution and colmap/ in `work`."""
    if set(run.options.only) - {"cameras"}:
        threading.Thread(target=dense.wake).start()
    footage = run.inputs.footage
    solution = solve_apart(_shot_request(run, footage), work, advance) if footage else _place(run, work, advance)
    for notice in (*solution.notices, *solution.solve.doubts):
        run.tell(notice)
    if run.options.marker_size and run.options.cameras:
        run.tell("Given cameras keep their frame and their scale, so no markers were looked for.")


def announce(run: Run) -> None:
    rows = np.hstack([run.solution.solve.points, run.solution.solve.colours / 255])
    run.listen(
        Solved(run.views, run.left_out, rows[:: len(rows) // _PREVIEW_POINTS + 1].round(4).tolist(), len(run.keys))
    )


def why_no_depth(run: Run) -> str | None:
    """The message for a job that ends with its cameras, although more was asked for."""
    placed, points = run.solution.solve.placed, run.solution.solve.points
    if run.shot:
        if len(placed) > 1 and len(points):
            centres = centres_of(np.array([one.world_to_camera for one in placed]))
            distance = np.median(np.linalg.norm(points - centres.mean(axis=0), axis=1))
            if np.linalg.norm(np.ptp(centres, axis=0)) > _LEAST_TRAVEL * distance:
                return None
        how = "hardly leaves its spot" if run.shot.parallax else "only turns"
        return f"The camera {how}, so the shot tells nothing of depth. For a mesh and splats, add photos of the set."
    if len(placed) > 1 or (run.model and len(points)):
        return None
    if run.model:
        return "One photo gives only a camera here: the pretrained model found no depth in it."
    if run.options.model == "bundled":
        return "One photo gives only a camera with the bundled network. A mesh and splats need --model auto."
    return f"One photo gives only a camera. {_offer('adds a mesh and splats')}"


def _shot_request(run: Run, footage: Footage) -> ShotRequest:
    from ..ingest.footage.reading import find_masks  # its libraries take a tenth of a second to load

    options, photos = run.options, run.inputs.photos
    masks = find_masks(options.masks, [photo.mask for photo in photos]) if options.masks else ()
    focal = options.focal_px(footage.width, footage.height)
    return ShotRequest(footage, photos, masks, focal, options.cameras, options.marker_size)


def _place(run: Run, work: Path, advance: Advance) -> Solution:
    photos, given = tuple(_locked(run, photo) for photo in run.inputs.photos), run.options.cameras
    first, rest = within(advance, 0, _MATCHING_SHARE if run.model else 1), within(advance, _MATCHING_SHARE, 1)
    if len(photos) == 1 and not given and not run.options.marker_size:
        proposal = next(iter(_propose(run, photos, None, first)), None)
        return solve_apart(SingleRequest(photos[0], proposal), work, rest)
    try:
        matched = solve_apart(PhotosRequest(photos, given, run.options.marker_size), work, first)
    except InputError as error:
        if run.options.marker_size:
            raise
        if not given and not run.model and run.options.model == "auto":
            raise InputError(f"{error} {_offer('can place photos that are far apart or plain')}") from error
        if given or not (rescued := _rescue(run, photos, None, work, rest)):
            raise
        return Solution(rescued)
    if matched.solve.left_out and not run.model and run.options.model == "auto":
        run.tell(_offer("may place the photos that were left out"))
    return Solution(_rescue(run, photos, matched.solve, work, rest) or matched.solve)


def _locked(run: Run, photo: Photo) -> Photo:
    if not (focal := run.options.focal_px(photo.width, photo.height)):
        return photo
    return replace(photo, focal_px=focal, focal_locked=True, lens_hint=f"{photo.width}x{photo.height}")


def _offer(what: str) -> str:
    model = models_for(Task.GEOMETRY)[0]
    return f"The pretrained model {model.title} {what}. {model.how_to_get}"


def _propose(run: Run, photos: tuple[Photo, ...], held: Solve | None, advance: Advance) -> tuple[Proposal, ...]:
    if not run.model:
        return ()
    from ..pretrained.chunks import propose
    from ..pretrained.loading import ask

    return ask(run.model, run.options.device, lambda model, size: propose(model, photos, held, size, advance), run.tell)


def _rescue(run: Run, photos: tuple[Photo, ...], solve: Solve | None, work: Path, advance: Advance) -> Solve | None:
    """Replaces the solution in `work` wherever the photos bear the model out, and returns the last."""
    for attempt in range(_ATTEMPTS if not solve or solve.left_out else 0):
        before = len(solve.placed) if solve else 0
        framed = run.options.cameras or run.options.marker_size
        anew = attempt == 0 and not framed and before <= max(_FEW, len(photos) / 2)
        held, start, stop = None if anew else solve, 1 - 0.3**attempt, 1 - 0.3 ** (attempt + 1)
        if proposals := _propose(run, photos, held, within(advance, start, (start + stop) / 2)):
            with suppress(InputError):
                request = GuidedRequest(photos, proposals, held, before)
                solve = solve_apart(request, work, within(advance, (start + stop) / 2, stop)).solve
        if not solve or not solve.left_out or (len(solve.placed) == before and not anew):
            break
    return solve
