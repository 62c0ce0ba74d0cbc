"""A reconstruction as a job: the engine's command, and the import that follows it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..backend.setpiece.errors import InputError
from ..backend.setpiece.events import Progress, Solved
from ..backend.setpiece.ingest.sequences import is_footage
from ..backend.setpiece.options import Options
from ..backend.setpiece.result.reading import read_scene
from ..backend.setpiece.result.wording import without_home
from ..backend.setpiece.schema import SCALES, Scene
from .engine import jobs
from .engine.environment import current_engine
from .scene import layout, paths, viewport
from .scene.importing import import_result
from .scene.imports import current_root, photos_of, remember_photos, result_of, world_matrix
from .scene.settings import settings_of
from .ui import overlay, photo_list

BLAND_NAMES = ("", "photos", "images", "pictures", "input", "jpg", "jpeg")  # of folders that do not name their place


def start(scene: bpy.types.Scene, inputs: Sequence[Path], options: Options, results: str, add: bool) -> jobs.Job:
    engine, earlier = current_engine(), current_root(scene)
    commands, reuse = engine.mending(), result_of(earlier) if earlier else None
    if (options.box or add) and not reuse:
        raise InputError("This needs an import and its result folder, which may have been moved or deleted.")
    inputs = list(dict.fromkeys([*(photos_of(earlier) if add else ()), *inputs]))
    if not inputs:
        raise InputError("Add some photos or a shot first.")
    same_photos = bool(earlier) and set(photos_of(earlier)) == set(inputs)
    if add or (same_photos and reuse and _must_keep_cameras(earlier, options)):
        options = dataclasses.replace(options, cameras=reuse)
    options = dataclasses.replace(options, reuse=reuse)
    stands_in = _Standing.of(earlier) if add or same_photos else None

    photo_list.write_held_images(scene)
    home = inputs[0] if inputs[0].is_dir() else inputs[0].parent
    if not home.is_dir():
        raise InputError(f"{inputs[0]} does not exist.")
    claim = paths.claim_folder(paths.results_folder(results), _name_after(inputs, home))
    folder = claim.folder
    short = [os.fspath(path.relative_to(home) if path.is_relative_to(home) else path) for path in inputs]  # for Windows
    words = ["reconstruct", "-o", str(folder), "--json", "--tethered", *options.arguments(), "--", *short]
    commands.append(engine.command(*words, folder=home))
    scene_id = scene.session_uid  # undo leaves a held scene dangling

    def on_solved(solved: Solved) -> None:
        overlay.show(solved, stands_in.matrix if stands_in else None)
        if scene := _find(bpy.data.scenes, scene_id):
            photo_list.mark(scene, inputs, solved.cameras[solved.keys :], solved.left_out)

    def on_success(job: jobs.Job) -> None:
        if not (scene := _find(bpy.data.scenes, scene_id)):
            raise InputError(f"The scene is gone, so nothing was imported. The result is in {folder}.")
        _import(scene, folder, inputs, options, stands_in and stands_in.now())

    def on_end(job: jobs.Job) -> None:
        overlay.hide()
        claim.release()

    starting = Progress("Starting the engine", 0, 0, None)
    return jobs.start(jobs.Job("RECONSTRUCT", commands, starting, on_solved, on_success, on_end, _user_is_busy))


@dataclasses.dataclass(frozen=True)
class _Standing:
    """Where an earlier import stands."""

    root_id: int
    matrix: Matrix
    real_scale: float

    @staticmethod
    def of(root: Object) -> _Standing:
        return _Standing(root.session_uid, world_matrix(root).copy(), settings_of(root).real_scale)

    def now(self) -> _Standing:
        """The user may have laid it out, or deleted it, while the job ran."""
        root = _find(bpy.data.objects, self.root_id)
        return _Standing.of(root) if root else self


def _solved_with(options: Options) -> str:
    markers = [options.marker_size] if options.marker_size else []  # files from before that option have none
    return without_home(repr((options.model, options.focal, options.sensor, options.masks, *markers)))


def _must_keep_cameras(earlier: Object, options: Options) -> bool:
    """Solving the same photos again would give another frame if some were added later, or if a lens is now locked."""
    if without_home(settings_of(earlier).solved_with) == _solved_with(options):
        return bool(settings_of(earlier).kept_cameras)
    return bool(options.box)


def _name_after(inputs: Sequence[Path], home: Path) -> str:
    if shot := next(filter(is_footage, inputs), None):
        return shot.stem.rstrip("#._- ") or "shot"
    named = (part.name for part in (home, *home.parents) if part.name.lower() not in BLAND_NAMES)
    return "result" if home.is_relative_to(paths.held_folder()) else next(named, "result")


def _import(
    scene: bpy.types.Scene, folder: Path, inputs: Sequence[Path], options: Options, standing: _Standing | None
) -> None:
    root, result = import_result(scene, folder), read_scene(folder)
    remember_photos(root, inputs)
    settings_of(root).solved_with, settings_of(root).kept_cameras = _solved_with(options), bool(options.cameras)
    if standing and options.reuse and _same_frame(options.reuse, result):
        layout.place(root, standing.matrix)
        settings_of(root).real_scale = standing.real_scale
    elif standing and result.scale not in SCALES:
        layout.place(root, standing.matrix)
    else:  # the earlier import's scale would spoil a new frame's metres
        standing = None
    photo_list.mark(scene, inputs, result.cameras, result.left_out, folder, result.shot)
    windows = [window for window in bpy.context.window_manager.windows if window.scene == scene]
    viewport.welcome(root, [window.screen for window in windows], frame=not standing)
    if windows and not bpy.app.background:
        with bpy.context.temp_override(window=windows[0]):
            bpy.ops.ed.undo_push(message="Reconstruct")


def _same_frame(earlier: Path, result: Scene) -> bool:
    def poses(scene: Scene) -> dict[str, Any]:
        cameras: Any = (*scene.cameras, *(scene.shot.frames if scene.shot else ()))
        return {camera.name: camera.world_to_camera for camera in cameras}

    try:
        before, after = poses(read_scene(earlier)), poses(result)
    except InputError:
        return False
    shared = before.keys() & after.keys()
    return bool(shared) and np.allclose([before[name] for name in shared], [after[name] for name in shared], atol=1e-3)


def _user_is_busy() -> str:
    """An undo step made now would become part of the user's own edit."""
    windows = bpy.context.window_manager.windows
    if any((active := window.view_layer.objects.active) and active.mode != "OBJECT" for window in windows):
        return "Switch to Object Mode to import"
    modal = ("TRANSFORM_OT", "SETPIECE_OT")
    dragging = any(op.bl_idname.startswith(modal) for window in windows for op in window.modal_operators)
    return "Waiting to import" if dragging or bpy.app.is_job_running("RENDER") else ""


def _find(blocks: Any, session_uid: int) -> Any:
    return next((block for block in blocks if block.session_uid == session_uid), None)
