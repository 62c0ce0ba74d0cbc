"""Cameras from a COLMAP model that the user brings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pycolmap

from ..core.values import Array, Photo, Placed, Solve
from ..errors import InputError
from ..schema import LeftOut, Lens

_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")  # all start as OPENCV does
_ASPECT_SLACK = 0.01  # resizing rounds each side


def read_cameras(photos: Sequence[Photo], folder: Path) -> Solve:
    """The model's cameras for these photos, scaled to their size, with the tie points that two of them see."""
    model = _open(folder)
    images, cameras = _by_name(photos, model), model.cameras
    found: dict[int, tuple[pycolmap.Image, Lens]] = {}
    left_out = []
    for index, photo in enumerate(photos):
        if (image := images.get(photo.name)) is None:
            left_out.append(LeftOut(photo.name, "The given cameras have none of that name."))
        elif (
            abs((camera := cameras[image.camera_id]).width * photo.height / (camera.height * photo.width) - 1)
            > _ASPECT_SLACK
        ):
            sizes = f"{photo.width}x{photo.height} when upright, and its given camera is {camera.width}x{camera.height}"
            left_out.append(LeftOut(photo.name, f"It is {sizes}."))
        else:
            found[index] = image, _lens(camera, photo)
    if len(found) < 2:
        cause = f" {left_out[0].name}: {left_out[0].reason}" if left_out else ""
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
        placed.append(Placed(index, lenses.index(lens), pose, error, seen, pixels.astype(np.float32)))
    colours = np.array([point.color for point in points], np.uint8).reshape(-1, 3)
    return Solve(tuple(lenses), tuple(placed), tuple(left_out), positions, colours)


def _open(folder: Path) -> pycolmap.Reconstruction:
    if not any((folder / f"images.{suffix}").is_file() for suffix in ("bin", "txt")):
        raise InputError(f"{folder} is not a COLMAP model: it has no images.bin or images.txt.")
    try:
        return pycolmap.Reconstruction(folder)
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise InputError(f"The COLMAP model in {folder} is damaged or incomplete: {error}") from error


def _by_name(photos: Sequence[Photo], model: pycolmap.Reconstruction) -> dict[str, pycolmap.Image]:
    """By the whole name, or else by a file name that only one photo and one camera have."""
    images = {image.name.replace("\\", "/"): image for image in model.images.values() if image.has_pose}
    theirs, ours = (Counter(PurePosixPath(name).name for name in names) for names in (images, (p.name for p in photos)))
    files = {
        file: image for name, image in images.items() if theirs[file := PurePosixPath(name).name] == ours[file] == 1
    }
    return {photo.name: files[photo.path.name] for photo in photos if photo.path.name in files} | images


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
