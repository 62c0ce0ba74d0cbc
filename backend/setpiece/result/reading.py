"""A result's scene.json, checked. Standard library only."""

from __future__ import annotations

import json
from pathlib import Path, PureWindowsPath

from ..core.records import check_types, rebuild
from ..errors import InputError
from ..schema import FORMAT, SCENE_FILE, SWAPPED, Camera, Frame, Scene, Shot, with_sides
from .swap import finish_swap


class Damaged(InputError):
    """A scene.json that cannot be understood. In a folder of ours, a job writes it anew."""


def read_scene(result: Path) -> Scene:
    """The scene of a result folder, or an InputError that says why it has none."""
    path = result / SCENE_FILE
    try:
        if not path.exists():
            finish_swap(result, SWAPPED)
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{result} was made by a newer Setpiece ({data['setpiece']}). Update to open it.")
        check_types(Scene, scene := rebuild(Scene, data), "the scene")
        _check_values(scene)
        return scene
    except OSError as error:
        raise InputError(f"{result} is not a Setpiece result: {SCENE_FILE}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Damaged(f"{path} is damaged or was not written by Setpiece: {error}.") from error


def _check_values(scene: Scene) -> None:
    shots = [scene.shot] if scene.shot else []
    posed: list[Camera | Frame] = [*with_sides(scene.cameras), *(frame for shot in shots for frame in shot.frames)]
    framed: list[Camera | Shot] = [*with_sides(scene.cameras), *shots]
    for camera in posed:
        if list(map(len, camera.world_to_camera)) != [4] * 3 or camera.lens not in range(len(scene.lenses)):
            raise ValueError(f"the camera of {camera.name!r:.80} is incomplete")
    sizes = [min(one.pinhole.width, one.pinhole.height, one.pinhole.focal, one.sensor_mm) for one in framed]
    for shot in shots:
        (across, down), plate = shot.overscan, shot.pinhole
        sizes += [shot.fps, plate.width - 2 * across, plate.height - 2 * down, across + 1, down + 1]
        sizes += [min(frame.focal, frame.number + 1) for frame in shot.frames]
    if min(sizes, default=1) <= 0 or (scene.splats and not 0 <= scene.splats.shell <= scene.splats.count):
        raise ValueError("a size in it is impossible")
    files = [one.plate for one in framed] + [part.file for part in (scene.mesh, scene.splats) if part]
    for file in files + [name for shot in shots for name in (shot.undistort, shot.redistort)]:
        if PureWindowsPath(file).anchor or ".." in PureWindowsPath(file).parts or "\0" in file:
            raise ValueError(f"{file!r:.80} is not inside the result")
