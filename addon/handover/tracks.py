"""An import's cameras as they stand in the scene, frame by frame."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.ingest.sequences import numbered
from ...backend.setpiece.schema import Lens, Pinhole, with_sides
from ...backend.setpiece.schema import Scene as Result
from ..formats.arrays import Float64s
from ..formats.splats import TO_Z_UP
from ..scene import optics
from ..scene.imports import parts, shot_of
from ..scene.settings import settings_of

TO_Y_UP = TO_Z_UP["Y"].T
_EVEN = 1e-4  # how far a camera's axes may be from square and of one length: 0.1 px at the edge of a frame


@dataclass(frozen=True)
class Exposure:
    """A photo, or one frame of the shot."""

    frame: int
    pose: Float64s  # (4, 4) camera to world, in metres and Blender's axes
    lens_mm: float
    plate: str  # from the result folder, and from the export's
    pinhole: Pinhole  # of the whole plate
    solved: tuple[str, Lens] | None  # its name in the result's colmap/, and its lens; None between solved frames


@dataclass(frozen=True)
class Track:
    name: str  # of letters, digits and underscores
    fps: float  # 0 for a photo
    frame: Pinhole  # what it renders, with a focal length of one millimetre
    clipping: tuple[float, float]
    exposures: list[Exposure]

    @property
    def aperture(self) -> tuple[float, float]:
        """In millimetres, as is `offset`."""
        return self.frame.width / self.frame.focal, self.frame.height / self.frame.focal

    @property
    def offset(self) -> tuple[float, float]:
        """Of the frame's middle from the lens's axis, to the right and up."""
        frame = self.frame
        return (frame.width / 2 - frame.cx) / frame.focal, (frame.cy - frame.height / 2) / frame.focal


@contextlib.contextmanager
def scratch_scene() -> Iterator[Scene]:
    """Stepping through it evaluates only what is linked into it. Its objects go with it, and their data if unused."""
    scene = bpy.data.scenes.new("Setpiece Export")
    try:
        yield scene
    finally:
        objects = list(scene.objects)
        owned = [obj.data for obj in objects if obj.data.users == 1]
        actions = [block.animation_data.action for block in (*objects, *owned) if block.animation_data]
        bpy.data.batch_remove([scene, *objects, *owned, *(each for each in actions if each and each.users == 1)])


def tracks_of(root: Object, result: Result, frame: int, metres: float) -> list[Track]:
    """The shot comes first. Photos are taken at `frame`, and `metres` is the length of a Blender unit."""
    tracks, photos = [], {camera.name: camera for camera in with_sides(result.cameras)}
    if result.shot and (camera := shot_of(root)):
        first, last = settings_of(camera).frames
        slip = result.shot.frames[0].number - first
        solved = {each.number: (each.name, result.lenses[each.lens]) for each in result.shot.frames}
        track = _track(camera, "shot", range(first, last + 1), metres)
        for index, exposure in enumerate(track.exposures):
            number = exposure.frame + slip
            plate = numbered(result.shot.plate, number)
            track.exposures[index] = replace(exposure, plate=plate, solved=solved.get(number))
        tracks.append(track)
    for camera in parts(root, "CAMERA"):
        if photo := photos.pop(settings_of(camera).photo, None):  # of a camera and its duplicates, the first
            name = "photo_" + re.sub(r"\W", "_", PurePosixPath(photo.plate).stem, flags=re.ASCII)
            track = _track(camera, name, range(frame, frame + 1), metres)
            seen = replace(track.exposures[0], plate=photo.plate, solved=(photo.name, result.lenses[photo.lens]))
            tracks.append(replace(track, exposures=[seen]))
    return tracks


def rigid(matrix: Float64s, metres: float, name: str) -> Float64s:
    """A world matrix without its scale, in metres."""
    axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, 0])
    if not (np.abs(axes.T @ axes - np.eye(3)).max() < _EVEN and np.cross(axes[0], axes[1]) @ axes[2] > 0):
        raise InputError(f"{name} is stretched or mirrored, which no camera can be. Scale the root evenly.")
    return np.block([[axes, matrix[:3, 3:] * metres], [0, 0, 0, 1]])


def _track(camera: Object, name: str, frames: range, metres: float) -> Track:
    """Blender evaluates a copy, so that constraints, edited keys and an animated root all count."""
    exposures = []
    with scratch_scene() as scene:
        scene.collection.objects.link(probe := camera.copy())
        probe.hide_viewport = False
        for frame in frames:
            scene.frame_set(frame)
            evaluated = probe.evaluated_get(scene.view_layers[0].depsgraph)
            pose, lens = rigid(np.array(evaluated.matrix_world, float), metres, camera.name), evaluated.data.lens
            exposures.append(Exposure(frame, pose, lens, "", optics.pinhole(camera, lens, whole_plate=True), None))
    clipping = camera.data.clip_start * metres, camera.data.clip_end * metres
    return Track(name, settings_of(camera).fps, optics.pinhole(camera, 1.0), clipping, exposures)
