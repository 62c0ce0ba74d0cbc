"""An export's folder. It is always a new one, and appears whole or not at all."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.ingest.sequences import frames_of, is_pattern
from ...backend.setpiece.result.reading import read_scene
from ...backend.setpiece.schema import Scene as Result
from ..formats.colmap import read_observations, read_points
from ..scene import paths
from ..scene.imports import has_real_scale, result_of, shot_of, unit_length, world_matrix
from ..scene.planes import transformed
from ..scene.settings import settings_of
from . import available_formats, nuke, solves, stages
from .tracks import Track, tracks_of

INDEX = "export.json"


def write_export(scene: Scene, root: Object, parent: Path, formats: Collection[str]) -> Path:
    if missing := set(formats) - set(available_formats()):
        raise InputError(f"This Blender writes {', '.join(available_formats())}, not {', '.join(sorted(missing))}.")
    if not (source := result_of(root)):
        raise InputError("The export needs its import's result folder, which has been moved or deleted.")
    result = read_scene(source)
    tracks = tracks_of(root, result, scene.frame_current, unit_length(scene))
    name = f"{bpy.path.clean_name(source.name)}-export"
    folder = next(folder for folder in paths.numbered_folders(parent, name) if not folder.exists())
    try:
        folder.mkdir(parents=True)
        try:
            _write(folder, formats, scene, root, source, result, tracks)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    except OSError as error:
        raise InputError(f"Cannot export to {parent}: {error.strerror}: {error.filename or folder}.") from error
    return folder


def _write(
    folder: Path,
    formats: Collection[str],
    scene: Scene,
    root: Object,
    source: Path,
    result: Result,
    tracks: Sequence[Track],
) -> None:
    metres, shot = unit_length(scene), next((track for track in tracks if track.fps), None)
    if "usd" in formats:
        stages.write_usd(folder / "scene.usda", root, tracks, metres)
    if "alembic" in formats:
        stages.write_alembic(folder / "scene.abc", root, tracks, metres)
    if "chan" in formats and shot:
        (folder / "shot.chan").write_text(nuke.chan_text(shot), encoding="utf-8")
    if {"colmap", "nerfstudio"} & set(formats):
        solved = [exposure for track in tracks for exposure in track.exposures if exposure.solved]
        points = read_points(source / "colmap")
        points = replace(points, positions=transformed(points.positions, np.array(world_matrix(root))) * metres)
        if "colmap" in formats:
            solves.write_colmap(folder / "colmap", solved, points, read_observations(source / "colmap"))
        if "nerfstudio" in formats:
            solves.write_nerfstudio(folder, solved, points)

    index: dict[str, object] = {"unit": "metre", "real_scale": has_real_scale(scene, root)}
    index["photos"] = photos = {
        track.name: _picture(track, track.exposures[0].plate) for track in tracks if not track.fps
    }
    pictures = [str(photo["plate"]) for photo in photos.values()]
    if shot and result.shot:
        maps = {"undistort": result.shot.undistort, "redistort": result.shot.redistort}
        timing = {
            "fps": shot.fps,
            "frames": settings_of(shot_of(root)).frames[:],
            "first_plate": result.shot.frames[0].number,
        }
        colour = {"overscan": result.shot.overscan, "colour_space": result.shot.colour_space}
        index["shot"] = _picture(shot, result.shot.plate) | timing | colour | maps | {"nuke": nuke.knobs(shot)}
        pictures += [result.shot.plate, *maps.values()]
    for picture in pictures if "plates" in formats else ():
        _copy(source, folder, picture)
    (folder / INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")


def _picture(track: Track, plate: str) -> dict[str, object]:
    return {"resolution": (track.frame.width, track.frame.height), "plate": plate}


def _copy(source: Path, folder: Path, name: str) -> None:
    target = (folder / name).parent
    target.mkdir(parents=True, exist_ok=True)
    for file in frames_of(source / name).values() if is_pattern(source / name) else [source / name]:
        shutil.copyfile(file, target / file.name)
