"""The whole job: photos or a shot in, a result folder out."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from . import __version__
from .core import store
from .core.values import Solve
from .events import Advance, Listener, Solved
from .export.report import write_report
from .located import ABOUT_FILE
from .options import Options
from .placing import model_in_use
from .predict import WEIGHTS
from .progress import Tracker
from .result import open_result
from .schema import FORMAT, REPORT_FILE, Camera, Frame, MeshFile, Scene, Shot, SplatFile
from .seal import digest
from .sources import open_inputs

if TYPE_CHECKING:
    from .dense import Job

PREVIEW_POINTS = 2000


def reconstruct(inputs: Sequence[Path], result: Path, options: Options, listen: Listener = lambda event: None) -> Scene:
    """Raises InputError where the input or the options are at fault. An earlier result stays whole until the end."""
    source, unusable = open_inputs(inputs, options)
    tracker = Tracker(options, listen, source.footage_pixels)
    with open_result(result, options.reuse, listen) as folder:

        def stage(name: str, depends_on: object, make: Callable[[Path, Advance], object]) -> Path:
            def tracked(work: Path) -> None:
                with tracker.stage(name) as advance:
                    make(work, advance)

            return folder.stage(name, depends_on, tracked)

        def solve(work: Path, advance: Advance) -> None:
            if wants_depth:
                threading.Thread(target=_load_dense_stages).start()
            source.solve(work, advance, folder.tell)

        def dense() -> Job:
            from .dense import Job  # a job that finds every stage finished never loads torch

            return Job(found.solve, found.views, plates, options, folder.tell)

        wants_depth = bool({"mesh", "splats"} & set(options.only))
        given = [(photo.name, photo.digest) for photo in source.photos], _digests(options.cameras), source.depends_on
        solved = stage("solve", given, solve)
        found = source.located(solved)
        left_out = (*unusable, *found.solve.left_out)
        listen(Solved(found.views, left_out, _preview(found.solve), len(found.views) - len(found.cameras)))
        stages = [solved, plates := stage("plates", solved.name, found.write_plates)]

        # What an earlier run made for these very cameras stays, unless this one makes it anew.
        earlier = folder.scene()
        same = earlier and _poses(earlier.cameras, earlier.shot) == _poses(found.cameras, found.shot)
        mesh, splats = (earlier.mesh, earlier.splats) if earlier and same else (None, None)
        if wants_depth and found.no_depth:
            folder.tell(found.no_depth)
        elif wants_depth:
            depth = solved.name, digest(WEIGHTS), options.quality, model_in_use(options)
            predicted = stage("predict", depth, lambda *work: dense().predict(*work))
            if "mesh" in options.only:
                budget = predicted.name, options.triangles, options.box
                stages.append(stage("mesh", budget, lambda *work: dense().mesh(predicted, *work)))
                mesh = store.load(MeshFile, stages[-1] / ABOUT_FILE)
            if "splats" in options.only:
                count = predicted.name, options.splats
                stages.append(stage("splats", count, lambda *work: dense().splats(predicted, *work)))
                splats = store.load(SplatFile, stages[-1] / ABOUT_FILE)

        cameras = found.solve.lenses, found.cameras, left_out
        told = tuple(folder.notices), tracker.seconds
        scene = Scene(FORMAT, __version__, options.quality, *cameras, mesh, splats, *told, found.shot)

        def find(name: str) -> Path:
            return next((place / name for place in stages if (place / name).exists()), result / name)

        edited = mesh and find(mesh.file).parent == result and folder.is_edited(mesh.file)
        reported = replace(scene, mesh=None) if edited else scene  # an edited GLB may hold anything

        def report(work: Path) -> None:
            write_report(reported, find, found.solve.points, work / REPORT_FILE)

        shown = [place.name for place in stages], replace(reported, seconds={})
        return folder.publish(scene, [*stages, folder.stage("report", shown, report)])


def _poses(cameras: Sequence[Camera], shot: Shot | None) -> list[object]:
    every: list[Camera | Frame] = [*cameras, *(shot.frames if shot else ())]
    return [(camera.name, camera.world_to_camera) for camera in every]


def _load_dense_stages() -> None:
    """torch and numba take seconds to start, which can pass while the solver works. Cameras alone need neither."""
    from . import dense

    dense.wake()


def _digests(model: Path | None) -> list[str] | None:
    if model is None:
        return None
    files = sorted(path for path in (*model.glob("*"), *model.glob("colmap/*")) if path.suffix in (".txt", ".bin"))
    return [digest(path) for path in files]


def _preview(solve: Solve) -> list[list[float]]:
    rows = np.hstack([solve.points, solve.colours / 255])
    return rows[:: len(rows) // PREVIEW_POINTS + 1].round(4).tolist()  # type: ignore[no-any-return]
