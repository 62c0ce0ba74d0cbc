"""The whole job: photos or a shot in, a result folder out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import __version__
from ..core import store
from ..events import Listener
from ..export.report import write_report
from ..ingest.inputs import open_inputs
from ..options import Options
from ..result.folder import ResultFolder, open_result
from ..schema import REPORT_FILE, Camera, Frame, MeshFile, Scene, Shot, SplatFile, format_for
from .dense import ENTRY_FILE
from .progress import ProgressMeter
from .run import Run
from .stages import stages_for


def reconstruct(paths: Sequence[Path], result: Path, options: Options, listen: Listener = lambda event: None) -> Scene:
    """Raises InputError where the input or the options are at fault. An earlier result stays whole until the end."""
    inputs, stages = open_inputs(paths, options.masks), stages_for(options)
    meter = ProgressMeter(stages, options.quality, inputs.footage, listen)
    with open_result(result, options.reuse, listen) as folder:
        run = Run(inputs, options, listen, folder.tell)
        for stage in stages:
            if not all(name in run.folders for name in stage.inputs):
                continue
            if obstacle := stage.obstacle(run):
                run.tell(obstacle)
                continue
            key = [run.folders[name].name for name in stage.inputs], stage.settings(run)
            run.folders[stage.name] = folder.stage(stage.name, key, partial(meter.run, stage, run))
            stage.then(run)
        return _publish(_scene(run, folder, meter.seconds), run, folder)


def _scene(run: Run, folder: ResultFolder, seconds: dict[str, float]) -> Scene:
    """What an earlier run made for these very cameras stays, unless this one made it anew."""
    earlier, lenses = folder.scene(), run.solution.solve.lenses
    same = earlier and _poses(earlier.cameras, earlier.shot) == _poses(run.cameras, run.shot)
    mesh, splats = (earlier.mesh, earlier.splats) if earlier and same else (None, None)
    if "texture" in run.folders:
        mesh = store.load(MeshFile, run.folders["texture"] / ENTRY_FILE)
    if "splats" in run.folders:
        splats = store.load(SplatFile, run.folders["splats"] / ENTRY_FILE)
    made = lenses, run.cameras, run.left_out, mesh, splats, tuple(folder.notices), seconds
    return Scene(format_for(lenses), __version__, run.options.quality, *made, run.shot, run.scale)


def _publish(scene: Scene, run: Run, folder: ResultFolder) -> Scene:
    """With the report, which is cached like a stage."""
    stages = list(run.folders.values())

    def find(name: str) -> Path:
        return next((place / name for place in stages if (place / name).exists()), folder.path / name)

    edited = scene.mesh and "texture" not in run.folders and folder.is_edited(scene.mesh.file)
    shown = replace(scene, mesh=None) if edited else scene  # an edited GLB may hold anything
    key, points = ([place.name for place in stages], replace(shown, seconds={})), run.solution.solve.points
    report = folder.stage("report", key, lambda work: write_report(shown, find, points, work / REPORT_FILE))
    return folder.publish(scene, [*stages, report])


def _poses(cameras: Sequence[Camera], shot: Shot | None) -> list[object]:
    every: list[Camera | Frame] = [*cameras, *(shot.frames if shot else ())]
    return [(camera.name, camera.world_to_camera) for camera in every]
