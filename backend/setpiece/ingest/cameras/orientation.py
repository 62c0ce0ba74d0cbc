"""Which way up a given camera saw its photo. COLMAP and most others pass over EXIF's orientation."""

from __future__ import annotations

import numpy as np
import pycolmap
from PIL import Image

from ...core.values import Photo
from ..photos import read_pixels
from ..pictures import opened

Turn = Image.Transpose | None  # what stands the camera's picture upright

QUARTERS = {None: 0, Image.Transpose.ROTATE_270: 1, Image.Transpose.ROTATE_180: 2, Image.Transpose.ROTATE_90: 3}
_UPRIGHT_SIDES = (None, Image.Transpose.ROTATE_180, Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)
_ASPECT_SLACK = 0.01  # resizing rounds each side
_SIDE = 512  # pixels at which colours are compared
_COMPARED = 200  # tie points
_CLEARLY = 0.6  # of the likeliest turn's colour error, for another to be believed


def fits(photo: Photo, camera: pycolmap.Camera, turn: Turn = None) -> bool:
    width, height = (camera.width, camera.height)[:: 1 if turn in _UPRIGHT_SIDES else -1]
    return bool(abs(width * photo.height - height * photo.width) <= _ASPECT_SLACK * height * photo.width)


def turn_of(photo: Photo, image: pycolmap.Image, model: pycolmap.Reconstruction) -> Turn:
    """The photo's own, unless the camera's shape or the tie points' colours speak for another."""
    camera = model.camera(image.camera_id)
    with opened(photo.path) as file:
        likely = [turn for turn in (file.exif.turn, None) if fits(photo, camera, turn)]
    turns = list(dict.fromkeys([*likely, *(turn for turn in QUARTERS if fits(photo, camera, turn))]))
    if turns and image.num_points3D:
        errors = colour_errors(photo, image, model, turns)
        if min(errors) < _CLEARLY * (errors[0] if likely else max(errors)):
            return turns[np.argmin(errors)]
    return likely[0] if likely else None


def colour_errors(
    photo: Photo, image: pycolmap.Image, model: pycolmap.Reconstruction, turns: list[Turn]
) -> list[float]:
    """For each turn, between the tie points and the photo that would show them."""
    if not (seen := (seen := list(image.get_observation_points2D()))[:: 1 + len(seen) // _COMPARED]):
        return [np.inf] * len(turns)
    camera = model.camera(image.camera_id)
    shares = np.array([point.xy for point in seen]) / [camera.width, camera.height]
    colours = np.array([model.point3D(point.point3D_id).color for point in seen], int)
    upright = read_pixels(photo, _SIDE)

    def error(turn: Turn) -> float:
        picture = np.rot90(upright, QUARTERS.get(turn, 0))
        if turn is not None and turn not in QUARTERS:  # a mirror undoes itself
            picture = np.asarray(Image.fromarray(upright).transpose(turn))
        column, row = (shares.clip(0, 0.9999) * picture.shape[1::-1]).astype(int).T
        return float(np.abs(picture[row, column] - colours).mean())

    return list(map(error, turns))
