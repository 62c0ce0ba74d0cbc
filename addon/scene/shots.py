"""A shot's one animated camera, and its place on the timeline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, CameraBackgroundImage, CompositorNodeImage, ImageUser, Object, Scene
from mathutils import Matrix, Quaternion

from ...backend.setpiece.ingest.sequences import numbered
from ...backend.setpiece.schema import Shot
from ..formats.arrays import Floats, Integers
from . import cameras, optics
from .imports import plate_of
from .settings import settings_of

LAST_FRAME = 1_048_574  # where Blender's timeline ends; frames that are numbered by timecode can lie beyond it
USUAL_START = 1001
_LINEAR = 1  # a key's interpolation, as `foreach_set` takes it


def shot_camera(shot: Shot, result: Path, size: float) -> tuple[Object, list[str]]:
    """The camera, and what the user should know about it."""
    notes, numbers = [], np.array([frame.number for frame in shot.frames])
    first, last = int(numbers[0]), int(numbers[-1])
    if slip := first - USUAL_START if last > LAST_FRAME else 0:
        notes.append(f"Blender's timeline ends before frame {last}, so the shot starts at {USUAL_START}.")
    obj = cameras.with_plate(shot.name, result / numbered(shot.plate, first), size)
    optics.fit(obj, shot.pinhole, shot.sensor_mm, shot.overscan)
    settings_of(obj).fps, settings_of(obj).frames = shot.fps, (first - slip, last - slip)

    plate = plate_of(obj)
    plate.image.source, user = "SEQUENCE", plate.image_user
    user.frame_start, user.frame_duration, user.frame_offset = first - slip, last - first + 1, first - 1
    user.use_auto_refresh = True
    try:
        plate.image.colorspace_settings.name = shot.colour_space  # type: ignore[assignment]
    except TypeError:
        known = plate.image.colorspace_settings.name
        notes.append(f"This Blender does not know the plate's color space, {shot.colour_space}, and reads {known}.")

    poses = np.array([cameras.pose(frame) for frame in shot.frames])
    focals = np.array([frame.focal for frame in shot.frames])
    animate(obj, numbers - slip, poses, focals * optics.millimetres_per_pixel(obj))
    return obj, notes


def animate(camera: Object, frames: Sequence[int] | Integers, poses: Floats, lenses_mm: Floats) -> None:
    """Key a camera that has no keys yet, and its focal length if that changes."""
    camera.rotation_mode = "QUATERNION"  # Euler angles swing about between frames where two of their axes meet
    _set_keys(camera, "location", frames, poses[:, :3, 3])
    _set_keys(camera, "rotation_quaternion", frames, _unbroken_quaternions(poses))
    if np.ptp(lenses_mm):
        _set_keys(camera.data, "lens", frames, lenses_mm[:, None])


def _unbroken_quaternions(poses: Floats) -> Floats:
    """(n, 4) from (n, 4, 4). Of q and -q, each is the one nearer to the one before."""
    turns: list[Quaternion] = [Matrix(pose).to_quaternion() for pose in poses.tolist()]
    quaternions = np.array(turns)
    flips = (quaternions[1:] * quaternions[:-1]).sum(1) < 0
    quaternions[1:] *= np.cumprod(np.where(flips, -1, 1))[:, None]
    return quaternions


def _set_keys(owner: ID, path: str, frames: Sequence[int] | Integers, values: Floats) -> None:
    """Linear keys, from (frames, channels) values."""
    animation = owner.animation_data_create()
    animation.action = action = animation.action or bpy.data.actions.new(owner.name)
    setattr(owner, path, values[0] if values.shape[1] > 1 else values[0, 0])
    for index, channel in enumerate(values.T):
        if bpy.app.version >= (4, 4, 0):
            curve = action.fcurve_ensure_for_datablock(owner, path, index=index)
        else:
            curve = action.fcurves.new(path, index=index)  # type: ignore[attr-defined]
        curve.keyframe_points.add(len(channel))
        curve.keyframe_points.foreach_set("co", np.column_stack([frames, channel]).astype(np.float32).ravel())
        curve.keyframe_points.foreach_set("interpolation", [_LINEAR] * len(channel))
        curve.update()


def use_timing(scene: Scene, frames: Sequence[int], fps: float) -> None:
    first, last = frames
    scene.render.fps = whole = max(1, round(fps))
    scene.render.fps_base = whole / fps
    scene.frame_start, scene.frame_end = first, last
    if not first <= scene.frame_current <= last:
        scene.frame_set(first)


def play_as(user: ImageUser | CompositorNodeImage, plate: CameraBackgroundImage) -> None:
    """Make an image user or a compositor's node show the frames that a camera's background does."""
    for name in ("frame_start", "frame_duration", "frame_offset", "use_auto_refresh"):
        setattr(user, name, getattr(plate.image_user, name))
