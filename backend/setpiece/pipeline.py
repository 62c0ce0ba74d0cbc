"""The whole job: photos or a shot in, a result folder out."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from . import __version__
from .core.values import Solve
from .events import Advance, Listener, Solved
from .export.report import write_report
from .options import Options
from .placing import model_in_use
from .progress import Tracker
from .result import open_result
from .schema import FORMAT, REPORT_FILE, Camera, Frame, Scene, Shot
from .sources import open_inputs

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

        if wants_depth := bool({"mesh", "splats"} & set(options.only)):
            threading.Thread(target=_load_dense_stages).start()
        given = [(photo.name, photo.digest) for photo in source.photos], _digests(options.cameras), source.depends_on
        solved = stage("solve", given, lambda work, advance: source.solve(work, advance, folder.tell))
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
            from . import dense

            job = dense.Job(found.solve, found.views, plates, options, folder.tell)
            depth = solved.name, dense.weights_digest(), options.quality, model_in_use(options)
            predicted = stage("predict", depth, job.predict)
            if "mesh" in options.only:
                stages.append(
                    stage("mesh", (predicted.name, options.triangles, options.box), partial(job.mesh, predicted))
                )
                mesh = dense.mesh_file(stages[-1])
            if "splats" in options.only:
                stages.append(stage("splats", (predicted.name, options.splats), partial(job.splats, predicted)))
                splats = dense.splat_file(stages[-1])

        cameras = found.solve.lenses, found.cameras, left_out
        told = tuple(folder.notices), tracker.seconds
        scene = Scene(FORMAT, __version__, options.quality, *cameras, mesh, splats, *told, found.shot)

        def find(name: str) -> Path:
            return next((place / name for place in stages if (place / name).exists()), result / name)

        def report(work: Path) -> None:
            write_report(scene, find, found.solve.points, work / REPORT_FILE)

        shown = [place.name for place in stages], replace(scene, seconds={})
        folder.publish(scene, [*stages, folder.stage("report", shown, report)])
        return scene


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
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]


def _preview(solve: Solve) -> list[list[float]]:
    rows = np.hstack([solve.points, solve.colours / 255])
    return rows[:: len(rows) // PREVIEW_POINTS + 1].round(4).tolist()  # type: ignore[no-any-return]
