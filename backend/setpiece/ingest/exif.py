"""What a photo's EXIF says about its orientation, its lens and its gamut. `sensors.py` reads the rest."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base, Interop

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = [_TURNS[orientation] for orientation in (5, 6, 7, 8)]
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0}  # FocalPlaneResolutionUnit
_PLAUSIBLE = (0.2, 30.0)  # focal lengths over the diagonal: 9 mm to 1300 mm on full frame
BROKEN = (OSError, ValueError, SyntaxError, KeyError, TypeError, OverflowError, struct.error)


@dataclass(frozen=True)
class Exif:
    tags: Mapping[int, Any]
    turn: Image.Transpose | None  # what stands the decoded pixels upright
    adobe_rgb: bool  # cameras say so here, and embed no profile

    @staticmethod
    def of(image: Image.Image) -> Exif:
        """A broken part of the EXIF counts as missing."""
        tags: dict[int, Any] = {}
        adobe_rgb = False
        try:
            exif = image.getexif()
            tags |= {tag: exif.get(tag) for tag in (Base.Orientation, Base.Make, Base.Model)}
            tags = exif.get_ifd(IFD.Exif) | tags
            adobe_rgb = IFD.Interop in tags and exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03"
        except BROKEN:
            pass
        # Pillow turns a TIFF as it decodes it. pillow-heif does so too, and resets the tag.
        return Exif(tags, None if image.format == "TIFF" else _TURNS.get(tags.get(Base.Orientation, 1)), adobe_rgb)

    def upright(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self.turn in _SIDEWAYS else size

    def lens_hint(self, size: tuple[int, int]) -> str:
        """Equal for photos of one upright size from one model of camera at one zoom."""
        lens = (Base.Make, Base.Model, Base.LensModel, Base.FocalLength, Base.FocalLengthIn35mmFilm)
        return "|".join(str(part) for part in (*size, *map(self.tags.get, lens)))

    def focal_px(self, size: tuple[int, int]) -> float | None:
        """The focal length in pixels, from its 35 mm equivalent or else from the sensor's pixel pitch."""
        number, diagonal = self._number, math.hypot(*size)
        equivalent = number(Base.FocalLengthIn35mmFilm) / _FULL_FRAME_DIAGONAL_MM * diagonal
        unit = _UNIT_MM.get(self.tags.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
        recorded_side = max(number(Base.ExifImageWidth), number(Base.ExifImageHeight)) or max(size)
        physical = number(Base.FocalLength) * number(Base.FocalPlaneXResolution) / unit * max(size) / recorded_side
        return next((f for f in (equivalent, physical) if _PLAUSIBLE[0] < f / diagonal < _PLAUSIBLE[1]), None)

    def _number(self, tag: int) -> float:
        try:
            return float(self.tags[tag])
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            return 0.0
