"""Cameras from a result or a COLMAP model that the user brings."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap

from ..core.values import Array, Photo, Placed, Solve
from ..errors import InputError
from ..schema import SCENE_FILE, LeftOut, Lens, read_scene
from .names import images_of

_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")  # all start as OPENCV does
_ASPECT_SLACK = 0.01  # resizing rounds each side
_IMAGE_LINE = rb"\d+(?: +\S+){8} +[^\n]*\.[A-Za-z]\w*[ \t\r]*"
_WITHOUT_POINTS_LINE = re.compile(rb"^(%s)(?:\n(?=%s$)|\n?\Z)" % (_IMAGE_LINE, _IMAGE_LINE), re.MULTILINE)


def read_cameras(photos: Sequence[Photo], folder: Path) -> Solve:
    """The model's cameras for these photos, scaled to their size, with the tie points that two of them see.

    A photo that it lacks is neither placed nor left out.
    """
    is_result = (folder / SCENE_FILE).is_file()
    exact = {camera.name: camera for camera in read_scene(folder).cameras} if is_result else {}
    model = _open(folder / "colmap" if is_result else folder)
    images, cameras = images_of(photos, model), model.cameras
    found: dict[int, tuple[pycolmap.Image, Lens]] = {}
    left_out = []
    for index, photo in enumerate(photos):
        if (image := images.get(photo.name)) is None:
            continue
        if (
            abs((camera := cameras[image.camera_id]).width * photo.height / (camera.height * photo.width) - 1)
            > _ASPECT_SLACK
        ):
            sizes = f"{photo.width}x{photo.height} when upright, and its given camera is {camera.width}x{camera.height}"
            left_out.append(LeftOut(photo.name, f"It is {sizes}."))
        else:
            found[index] = image, _lens(camera, photo)
    if len(found) < 2:
        cause = f" {left_out[0].name}: {left_out[0].reason}" if left_out else " Give its photos too."
        raise InputError(f"{folder} has cameras for {len(found)} of the photos, and at least two are needed.{cause}")
    sightings = {
        index: _sightings(image, cameras[image.camera_id], photos[index]) for index, (image, _) in found.items()
    }
    numbers, counts = np.unique(np.concatenate([seen for seen, _ in sightings.values()]), return_counts=True)
    points = [model.point3D(number) for number in numbers[counts > 1].tolist()]
    positions = np.array([point.xyz for point in points]).reshape(-1, 3)
    lenses, placed = list(dict.fromkeys(lens for _, lens in found.values())), []
    for index, (image, lens) in found.items():
        shared = np.isin(sightings[index][0], numbers[counts > 1])
        seen = np.searchsorted(numbers[counts > 1], sightings[index][0][shared]).astype(np.int32)
        pixels, pose = sightings[index][1][shared], np.array(image.cam_from_world().matrix())
        error = _error(cameras[image.camera_id], photos[index], image.cam_from_world() * positions[seen], pixels)
        own = exact.get(image.name)  # COLMAP's quaternions round the last bits
        pose, checked = (np.array(own.world_to_camera), own.checked) if own else (pose, True)
        placed.append(Placed(index, lenses.index(lens), pose, error, seen, pixels.astype(np.float32), checked))
    colours = np.array([point.color for point in points], np.uint8).reshape(-1, 3)
    return Solve(tuple(lenses), tuple(placed), tuple(left_out), positions, colours)


def _open(folder: Path) -> pycolmap.Reconstruction:
    if not any((folder / f"images.{suffix}").is_file() for suffix in ("bin", "txt")):
        raise InputError(f"{folder} is not a COLMAP model or a result: it has no images.bin or images.txt.")
    try:
        return pycolmap.Reconstruction(folder) if (folder / "images.bin").is_file() else _read_text(folder)
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise InputError(f"The COLMAP model in {folder} is damaged or incomplete: {error}") from error


def _read_text(folder: Path) -> pycolmap.Reconstruction:
    """Editors and scripts drop an image's empty line of points, and COLMAP then drops an image without a word."""
    with tempfile.TemporaryDirectory() as mended:
        for path in folder.glob("*.txt"):
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            text = _WITHOUT_POINTS_LINE.sub(rb"\1\n\n", text) if path.name == "images.txt" else text
            Path(mended, path.name).write_bytes(text)
        return pycolmap.Reconstruction(mended)


def _zoom(camera: pycolmap.Camera, photo: Photo) -> Array:
    return np.array([photo.width / camera.width, photo.height / camera.height])


def _lens(camera: pycolmap.Camera, photo: Photo) -> Lens:
    distortion = camera.params[camera.extra_params_idxs()].tolist()
    if camera.model.name not in _MODELS or any(distortion[4:]):
        raise InputError(
            f"The camera of {photo.name} is {camera.model.name}. Only {', '.join(_MODELS[:-1])} can be used."
        )
    (fx, _, cx), (_, fy, cy) = (camera.calibration_matrix()[:2] * _zoom(camera, photo)[:, None]).tolist()
    return Lens(photo.width, photo.height, fx, fy, cx, cy, *distortion[:4])


def _sightings(image: pycolmap.Image, camera: pycolmap.Camera, photo: Photo) -> tuple[Array, Array]:
    """The ids of the points that it sees, and where in the photo."""
    seen = {point.point3D_id: point.xy for point in image.get_observation_points2D()}
    return np.array(list(seen), np.int64), np.array(list(seen.values())).reshape(-1, 2) * _zoom(camera, photo)


def _error(camera: pycolmap.Camera, photo: Photo, in_camera: Array, pixels: Array) -> float | None:
    projected = camera.img_from_cam(in_camera) * _zoom(camera, photo)
    errors = np.linalg.norm(projected - pixels, axis=1)
    return float(np.nanmean(errors)) if np.isfinite(errors).any() else None
