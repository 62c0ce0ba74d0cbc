"""What the buttons do. Each function gives a running job, or raises InputError; `job.wait()` sees it through."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ..backend.setpiece.errors import InputError
from ..backend.setpiece.events import Progress, Solved
from ..backend.setpiece.options import Options
from ..backend.setpiece.schema import read_scene
from .engine import jobs
from .engine.environment import current_engine, private_engine
from .scene import paths, viewport
from .scene.box import world_matrix
from .scene.importing import import_result
from .scene.imports import current_root, photos_of, result_of
from .ui import overlay, photo_list

BLAND_NAMES = ("", "photos", "images", "pictures", "input", "jpg", "jpeg")  # of folders that do not name their place


def set_up_engine(torch: str | None = None, download: bool = False, afresh: bool = False) -> jobs.Job:
    """Make or mend the private engine. `download` is the user's consent to use the network."""
    _check_idle()
    engine = private_engine(torch, afresh)
    return jobs.start(jobs.Job("SET_UP", [engine.set_up_command(download)], Progress("Setting up", 0, 0, None)))


def check_engine() -> jobs.Job:
    _check_idle()
    engine = current_engine()
    commands = [*engine.mending(), engine.command("doctor")]
    return jobs.start(jobs.Job("CHECK", commands, Progress("Checking", 0, 0, None)))


def reconstruct(scene: Any, inputs: Sequence[Path], options: Options, results: str = "") -> jobs.Job:
    """Run the engine into a new folder inside `results`, and import that. It takes over what it can from the scene's
    current import, and with the same photos lands where that one stands."""
    _check_idle()
    engine = current_engine()
    commands = engine.mending()
    if not inputs:
        raise InputError("Add some photos first.")
    earlier = current_root(scene)
    options = dataclasses.replace(options, reuse=result_of(earlier) if earlier else None)
    if options.box and not options.reuse:
        raise InputError("The box needs its import's result folder, which has been moved or deleted.")
    same_photos = earlier and set(photos_of(earlier)) == set(inputs)
    placement = world_matrix(earlier).copy() if same_photos else None

    home = inputs[0] if inputs[0].is_dir() else inputs[0].parent
    if not home.is_dir():
        raise InputError(f"{inputs[0]} does not exist.")
    folder = paths.claim_folder(paths.results_folder(results), _name_after(home))
    short = [os.fspath(path.relative_to(home) if path.is_relative_to(home) else path) for path in inputs]  # for Windows
    words = ["reconstruct", "-o", str(folder), "--json", "--tethered", *options.arguments(), "--", *short]
    commands.append(engine.command(*words, folder=home))
    scene_id = scene.session_uid  # undo leaves a held scene dangling

    def on_solved(solved: Solved) -> None:
        overlay.show(solved, placement)
        if scene := _scene(scene_id):
            photo_list.mark(scene, inputs, solved.cameras, solved.left_out)

    def on_success(job: jobs.Job) -> None:
        if not (scene := _scene(scene_id)):
            raise InputError(f"The scene is gone, so nothing was imported. The result is in {folder}.")
        _import(scene, folder, inputs, placement)

    def on_end(job: jobs.Job) -> None:
        overlay.hide()
        paths.release_folder(folder)

    starting = Progress("Starting the engine", 0, 0, None)
    return jobs.start(jobs.Job("RECONSTRUCT", commands, starting, on_solved, on_success, on_end, _user_is_busy))


def _name_after(folder: Path) -> str:
    return next((part.name for part in (folder, *folder.parents) if part.name.lower() not in BLAND_NAMES), "result")


def _import(scene: Any, folder: Path, inputs: Sequence[Path], placement: Any) -> None:
    root = import_result(scene, folder)
    root.setpiece.inputs = json.dumps([str(path) for path in inputs])
    if placement:
        root.matrix_basis = placement
    result = read_scene(folder)
    photo_list.mark(scene, inputs, result.cameras, result.left_out, folder)
    windows = [window for window in bpy.context.window_manager.windows if window.scene == scene]
    viewport.welcome(root, [window.screen for window in windows], frame=not placement)
    if windows and not bpy.app.background:
        with bpy.context.temp_override(window=windows[0]):
            bpy.ops.ed.undo_push(message="Reconstruct")


def _user_is_busy() -> str:
    """An undo step made now would become part of the user's own edit."""
    windows: Any = bpy.context.window_manager.windows
    if any((active := window.view_layer.objects.active) and active.mode != "OBJECT" for window in windows):
        return "Switch to Object Mode to import"
    dragging = any(op.bl_idname.startswith("TRANSFORM_OT") for window in windows for op in window.modal_operators)
    return "Waiting to import" if dragging or bpy.app.is_job_running("RENDER") else ""


def _scene(session_uid: int) -> Any:
    return next((scene for scene in bpy.data.scenes if scene.session_uid == session_uid), None)


def _check_idle() -> None:
    if jobs.running():
        raise InputError(jobs.BUSY)
