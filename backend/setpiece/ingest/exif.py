"""What a photo's EXIF says about its orientation and its lens. No other field is read."""

from __future__ import annotations

import math

from PIL import Image
from PIL.ExifTags import IFD, Base

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0}  # FocalPlaneResolutionUnit
_PLAUSIBLE = (0.2, 30.0)  # focal lengths over the diagonal: 9 mm to 1300 mm on full frame


def turn(image: Image.Image) -> Image.Transpose | None:
    """What stands the stored pixels upright."""
    return _TURNS.get(_orientation(image))


def upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if _orientation(image) in (5, 6, 7, 8) else image.size


def lens_hint(image: Image.Image) -> str:
    """Equal for photos of one upright size from one model of camera at one zoom."""
    camera = image.getexif()
    shot = camera.get_ifd(IFD.Exif)
    zoom = [shot.get(tag) for tag in (Base.LensModel, Base.FocalLength, Base.FocalLengthIn35mmFilm)]
    return "|".join(str(part) for part in (*upright_size(image), camera.get(Base.Make), camera.get(Base.Model), *zoom))


def focal_px(image: Image.Image) -> float | None:
    """The focal length in pixels, from its 35 mm equivalent or else from the sensor's pixel pitch."""
    shot = image.getexif().get_ifd(IFD.Exif)

    def number(tag: int) -> float:
        try:
            return float(shot[tag])
        except (KeyError, TypeError, ValueError):
            return 0.0

    diagonal = math.hypot(*image.size)
    equivalent = number(Base.FocalLengthIn35mmFilm) / _FULL_FRAME_DIAGONAL_MM * diagonal
    per_mm = number(Base.FocalPlaneXResolution) / _UNIT_MM.get(shot.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
    recorded_side = max(number(Base.ExifImageWidth), number(Base.ExifImageHeight)) or max(image.size)
    physical = number(Base.FocalLength) * per_mm * max(image.size) / recorded_side
    return next((focal for focal in (equivalent, physical) if _PLAUSIBLE[0] < focal / diagonal < _PLAUSIBLE[1]), None)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(Base.Orientation, 1)
