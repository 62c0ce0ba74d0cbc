"""Photos to cameras and tie points."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap
from PIL import Image

from ..core.values import Photo, Placed, Solve
from ..errors import InputError
from ..events import Advance
from ..ingest.photos import read_pixels
from ..schema import LeftOut, Lens
from .upright import stand_upright


def solve(photos: Sequence[Photo], advance: Advance) -> Solve:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        _match(photos, work, advance)
        models = pycolmap.incremental_mapping(work / "db", work / "in", work, {"random_seed": 0, "num_threads": 1})
    if not models:
        raise InputError("The photos share too little to be placed. Each must overlap another by half or more.")
    return stand_upright(photos, _convert(photos, max(models.values(), key=lambda model: model.num_reg_images())))


def adopt(photos: Sequence[Photo], colmap_folder: Path, advance: Advance) -> Solve:
    given, model = pycolmap.Reconstruction(colmap_folder), pycolmap.Reconstruction()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        _match(photos, work, advance, pycolmap.CameraMode.PER_IMAGE)
        with pycolmap.Database.open(work / "db") as database:
            for image in database.read_all_images():
                source = given.find_image_with_name(photos[int(Path(image.name).stem)].name)
                camera = pycolmap.Camera(source.camera.todict() | {"camera_id": image.camera_id})
                database.update_camera(camera)
                model.add_camera_with_trivial_rig(camera)
                posed = pycolmap.Image(name=image.name, camera_id=image.camera_id, image_id=image.image_id)
                model.add_image_with_trivial_frame(posed, source.cam_from_world())
        options = {"triangulation": {"ignore_two_view_tracks": False}}
        return _convert(photos, pycolmap.triangulate_points(model, work / "db", work / "in", work, options=options))


def _match(
    photos: Sequence[Photo], work: Path, advance: Advance, mode: pycolmap.CameraMode = pycolmap.CameraMode.PER_FOLDER
) -> None:
    pycolmap.logging.minloglevel = 2
    hints = sorted({photo.lens_hint for photo in photos})
    for index, photo in enumerate(photos):
        (folder := work / "in" / str(hints.index(photo.lens_hint))).mkdir(parents=True, exist_ok=True)
        Image.fromarray(read_pixels(photo)).save(folder / f"{index:04}.png", compress_level=0)
    options = {"num_threads": 1, "sift": {"max_num_features": 2000, "first_octave": 0 if photos[0].width > 700 else -1}}
    pycolmap.extract_features(work / "db", work / "in", camera_mode=mode, extraction_options=options)
    advance(0.4)
    pycolmap.match_exhaustive(work / "db")
    advance(0.7)


def _convert(photos: Sequence[Photo], model: pycolmap.Reconstruction) -> Solve:
    rows = {number: row for row, number in enumerate(sorted(model.points3D))}
    cameras, lenses, placed = sorted(model.cameras), [], []
    for number in cameras:
        c = model.cameras[number]
        extra = [float(c.params[i]) for i in c.extra_params_idxs()]
        lenses.append(
            Lens(
                c.width, c.height, c.focal_length_x, c.focal_length_y, c.principal_point_x, c.principal_point_y, *extra
            )
        )
    for image in sorted((i for i in model.images.values() if i.has_pose), key=lambda i: Path(i.name).stem):
        seen = {rows[p.point3D_id]: p for p in image.get_observation_points2D()}
        error = float(np.mean([model.points3D[p.point3D_id].error for p in seen.values()])) if seen else None
        pixels = np.array([p.xy for p in seen.values()], np.float32).reshape(-1, 2)
        pose = np.array(image.cam_from_world().matrix())
        placed.append(
            Placed(
                int(Path(image.name).stem),
                cameras.index(image.camera_id),
                pose,
                error,
                np.array(list(seen), np.int32),
                pixels,
            )
        )
    used = {p.photo for p in placed}
    left_out = tuple(
        LeftOut(p.name, "It shares too little with the others.") for i, p in enumerate(photos) if i not in used
    )
    points = [model.points3D[number] for number in rows]
    return Solve(
        tuple(lenses),
        tuple(placed),
        left_out,
        np.array([p.xyz for p in points]),
        np.array([p.color for p in points], np.uint8),
    )
