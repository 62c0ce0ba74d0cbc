"""The whole job: photos in, a result folder out."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from . import __version__
from .core import store
from .core.values import Solve
from .events import Advance, Listener, Notice, Solved
from .export.plates import cameras_of, write_plates
from .ingest.photos import find_photos
from .options import Options
from .placing import SOLVE_FILE, model_in_use, place, why_no_depth
from .progress import Tracker
from .result import open_result
from .schema import FORMAT, Scene

PREVIEW_POINTS = 2000


def reconstruct(inputs: Sequence[Path], result: Path, options: Options, listen: Listener = lambda event: None) -> Scene:
    """Raises InputError where the input or the options are at fault. An earlier result stays whole until the end."""
    model = model_in_use(options)
    photos, unreadable = find_photos(list(inputs))
    tracker, notices = Tracker(options, listen), []

    def tell(text: str) -> None:
        notices.append(text)
        listen(Notice(text))

    with open_result(result, options.reuse) as folder:

        def stage(name: str, depends_on: object, make: Callable[[Path, Advance], object]) -> Path:
            def tracked(work: Path) -> None:
                with tracker.stage(name) as advance:
                    make(work, advance)

            return folder.stage(name, depends_on, tracked)

        if wants_depth := bool({"mesh", "splats"} & set(options.only)):
            threading.Thread(target=_load_dense_stages).start()
        given = [(photo.name, photo.digest) for photo in photos], _digests(options.cameras), model
        solved = stage("solve", given, lambda work, advance: place(photos, options, work, advance, tell))
        solve = store.load(Solve, solved / SOLVE_FILE)
        cameras, left_out = cameras_of(photos, solve), (*unreadable, *solve.left_out)
        listen(Solved(cameras, left_out, _preview(solve)))
        plates = stage("plates", cameras, lambda work, advance: write_plates(photos, solve, cameras, work, advance))

        # What an earlier run made for these very cameras stays, unless this one makes it anew.
        earlier = folder.scene()
        mesh, splats = (earlier.mesh, earlier.splats) if earlier and earlier.cameras == cameras else (None, None)
        stages = [solved, plates]
        if wants_depth and (reason := why_no_depth(solve, options)):
            tell(reason)
        elif wants_depth:
            from . import dense

            job = dense.Job(solve, cameras, plates, options, tell)
            predicted = stage("predict", (solved.name, dense.weights_digest(), options.quality), job.predict)
            if "mesh" in options.only:
                depends_on = predicted.name, options.triangles, options.box
                stages.append(stage("mesh", depends_on, lambda work, advance: job.mesh(predicted, work, advance)))
                mesh = dense.mesh_file(stages[-1])
            if "splats" in options.only:
                depends_on_too = predicted.name, options.splats
                stages.append(
                    stage("splats", depends_on_too, lambda work, advance: job.splats(predicted, work, advance))
                )
                splats = dense.splat_file(stages[-1])

        scene = Scene(
            FORMAT,
            __version__,
            options.quality,
            solve.lenses,
            cameras,
            left_out,
            mesh,
            splats,
            tuple(notices),
            tracker.seconds,
        )
        folder.publish(scene, stages)
        return scene


def _load_dense_stages() -> None:
    """torch and numba take seconds to start, which can pass while the solver works. Cameras alone need neither."""
    from . import dense

    dense.wake()


def _digests(model: Path | None) -> list[str] | None:
    if model is None:
        return None
    files = sorted(path for path in model.glob("*") if path.suffix in (".txt", ".bin"))
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]


def _preview(solve: Solve) -> list[list[float]]:
    rows = np.hstack([solve.points, solve.colours / 255])
    return rows[:: len(rows) // PREVIEW_POINTS + 1].round(4).tolist()  # type: ignore[no-any-return]
