"""Given cameras as a `Solve` of the photos at hand."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap

from ...camera.intrinsics import sphere, to_lens
from ...camera.lens import to_pixels, turned
from ...camera.models import INDEX, MODELS, equirectangular
from ...core.arrays import Float64, Int64
from ...core.threads import each
from ...core.values import Photo, Placed, Solve
from ...errors import InputError
from ...result.reading import read_scene
from ...schema import SCENE_FILE, LeftOut, Lens
from .finding import find_models
from .formats import open_model
from .names import images_of
from .orientation import QUARTERS, Turn, fits, turn_of

_QUARTER = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])  # what a turn of the picture, clockwise, does to camera axes

_Given = tuple[Lens, Float64, Int64, Float64]  # a lens, its pose, the ids of the points that it sees, and their pixels


def read_cameras(photos: Sequence[Photo], path: Path) -> Solve:
    """The model's cameras for these photos, upright and scaled to their size, with the tie points that two of them see.

    A photo that it lacks is neither placed nor left out.
    """
    result = path.parent if path.name == SCENE_FILE else path
    exact = {camera.name: camera for camera in read_scene(result).cameras} if (result / SCENE_FILE).is_file() else None
    model, images = _likeliest(photos, find_models(path if exact is None else result / "colmap"))
    named = [index for index, photo in enumerate(photos) if photo.name in images]

    def view(photo: Photo) -> _Given | LeftOut:
        image = images[photo.name]  # a result's cameras are upright, and so are a shot's frames, which have no digest
        turn = turn_of(photo, image, model) if exact is None and photo.digest else None
        return _upright(photo, image, model.camera(image.camera_id), turn)

    views = dict(zip(named, each(view, [photos[index] for index in named]), strict=True))
    left_out = tuple(one for one in views.values() if isinstance(one, LeftOut))
    if len(found := {index: one for index, one in views.items() if not isinstance(one, LeftOut)}) < 2:
        cause = f" {left_out[0].name}: {left_out[0].reason}" if left_out else " Give its photos too."
        raise InputError(f"{path} has cameras for {len(found)} of the photos, and at least two are needed.{cause}")
    ids, counts = np.unique(np.concatenate([one[2] for one in found.values()]), return_counts=True)
    ids = ids[counts > 1]
    points = [model.point3D(number) for number in ids.tolist()]
    positions = np.array([point.xyz for point in points]).reshape(-1, 3)
    lenses, placed = dict[Lens, int](), []
    for index, (lens, pose, own_ids, pixels) in found.items():
        shared = np.isin(own_ids, ids)
        seen, xy = ids.searchsorted(own_ids[shared]).astype(np.int32), pixels[shared].astype(np.float32)
        own = (exact or {}).get(images[photos[index].name].name)  # COLMAP's quaternions round the last bits
        pose, checked = (np.array(own.world_to_camera), own.checked) if own else (pose, True)
        errors = np.linalg.norm(to_pixels(lens, positions[seen] @ pose[:, :3].T + pose[:, 3]) - xy, axis=1)
        error = float(np.nanmean(errors)) if np.isfinite(errors).any() else None
        placed.append(Placed(index, lenses.setdefault(lens, len(lenses)), pose, error, seen, xy, checked))
    colours = np.array([point.color for point in points], np.uint8).reshape(-1, 3)
    return Solve(tuple(lenses), tuple(placed), left_out, positions, colours)


def _likeliest(photos: Sequence[Photo], paths: list[Path]) -> tuple[pycolmap.Reconstruction, dict[str, pycolmap.Image]]:
    """Of a project's models, the one that has most of the photos, and then most at their very size."""

    def score(model: pycolmap.Reconstruction, images: dict[str, pycolmap.Image]) -> tuple[int, int]:
        cameras = [(photo, model.camera(images[photo.name].camera_id)) for photo in photos if photo.name in images]
        return len(images), sum({one.width, one.height} == {camera.width, camera.height} for one, camera in cameras)

    models = (open_model(path, (photos[0].width, photos[0].height)) for path in paths)
    return max(((model, images_of(photos, model)) for model in models), key=lambda one: score(*one))


def _upright(photo: Photo, image: pycolmap.Image, camera: pycolmap.Camera, turn: Turn) -> _Given | LeftOut:
    if not fits(photo, camera, turn):
        sizes = f"{photo.width}x{photo.height} when upright, and its given camera is {camera.width}x{camera.height}"
        return LeftOut(photo.name, f"It is {sizes}.")
    if turn not in QUARTERS:
        return LeftOut(photo.name, "Its EXIF mirrors it, and its given camera was solved without that.")
    width, height = (photo.width, photo.height)[:: -1 if QUARTERS[turn] % 2 else 1]
    seen = {point.point3D_id: point.xy for point in image.get_observation_points2D()}
    pixels: Float64 = np.reshape(list(seen.values()), (-1, 2)) * [width / camera.width, height / camera.height]
    lens, pose = _lens(camera, width, height, photo.name), np.array(image.cam_from_world().matrix())
    for _ in range(QUARTERS[turn]):
        lens, pose, pixels = turned(lens), _QUARTER @ pose, pixels @ _QUARTER[:2, :2].T + [lens.height, 0]
    return lens, pose, np.array(list(seen), np.int64), pixels


def _lens(camera: pycolmap.Camera, width: int, height: int, name: str) -> Lens:
    if camera.model.name not in INDEX:
        raise InputError(f"The camera of {name} is {camera.model.name}. Only {', '.join(INDEX)} can be used.")
    if camera.model.name == equirectangular.NAME:
        return to_lens(sphere(width, height), width, height)
    model, terms = MODELS[INDEX[camera.model.name]], camera.params[camera.extra_params_idxs()].tolist()
    if model.NAME == "FULL_OPENCV" and not any(terms[len(MODELS[0].TERMS) :]):
        model = MODELS[0]  # which every release can read
    (fx, _, cx), (_, fy, cy) = (
        camera.calibration_matrix()[:2] * [[width / camera.width], [height / camera.height]]
    ).tolist()
    if not (min(fx, fy) > 0 and np.isfinite(camera.params).all()):
        raise InputError(f"The camera of {name} has an impossible lens.")
    return Lens.of(model.NAME, width, height, fx, fy, cx, cy, *terms, *[0.0] * (len(model.TERMS) - len(terms)))
