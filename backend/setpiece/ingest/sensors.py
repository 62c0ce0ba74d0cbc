"""What a camera's sensors wrote into a photo: which way was up, and where it was. A broken field counts as missing."""

from __future__ import annotations

import math
import re
import struct
from contextlib import suppress

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from .exif import BROKEN
from .pictures import PictureFile

Position = tuple[float, float, float]  # degrees north and east, and metres up or NaN
_Vector = tuple[float, float, float]

_GIMBALS = ("drone-dji:Gimbal", "drone:Gimbal", "drone-parrot:Camera")  # how the XMP names of their angles start
_APPLE = b"Apple iOS\0\0\x01MM"  # then a big-endian IFD, whose offsets count from the note's start
_ACCELERATION = (8, 10, 3)  # its tag, its type and its count: three signed fractions of g
_AT_REST = (0.8, 1.2)  # in g
_UPSIDE_DOWN = 0.5  # the sine of 30 degrees; a phone held so has turned its photo
_QUARTERS = {Image.Transpose.ROTATE_270: 1, Image.Transpose.ROTATE_180: 2, Image.Transpose.ROTATE_90: 3}  # clockwise


def measured_up(file: PictureFile) -> _Vector | None:
    """A unit vector in the axes of the upright photo's camera."""
    with suppress(*BROKEN, ZeroDivisionError):
        return _by_gimbal(file.image.info.get("xmp") or b"") or _by_iphone(file)
    return None


def position(file: PictureFile) -> Position | None:
    with suppress(*BROKEN, ZeroDivisionError):
        tags = file.image.getexif().get_ifd(IFD.GPSInfo)
        north = _degrees(tags[GPS.GPSLatitude]) * {"N": 1, "S": -1}[tags[GPS.GPSLatitudeRef]]
        east = _degrees(tags[GPS.GPSLongitude]) * {"E": 1, "W": -1}[tags[GPS.GPSLongitudeRef]]
        below = tags.get(GPS.GPSAltitudeRef) in (1, b"\x01")
        if abs(north) <= 90 and abs(east) <= 180 and (north or east) and tags.get(GPS.GPSStatus) != "V":  # no fix
            return north, east, float(tags.get(GPS.GPSAltitude, math.nan)) * (-1 if below else 1)
    return None


def _degrees(parts: tuple[float, ...]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))


def _by_gimbal(xmp: bytes | str) -> _Vector | None:
    """Pitch is 0 at the horizon and -90 straight down. Roll lowers the right side. All zeros mean no reading."""
    text = xmp if isinstance(xmp, str) else xmp.decode("latin-1")
    for maker in _GIMBALS:
        angles = dict(
            re.findall(rf"""{maker}(Pitch|Roll|Yaw)Degree\s*(?:=\s*["']|>)\s*([-+]?\d{{1,3}}\.?\d{{0,9}})""", text)
        )
        if "Pitch" in angles and any(map(float, angles.values())):
            pitch, roll = (math.radians(float(angles.get(name, 0))) for name in ("Pitch", "Roll"))
            return -math.sin(roll) * math.cos(pitch), -math.cos(roll) * math.cos(pitch), math.sin(pitch)
    return None


def _by_iphone(file: PictureFile) -> _Vector | None:
    """The note has gravity along the screen's right, its top and its normal. The rear sensor lies on its side."""
    note = file.exif.tags.get(Base.MakerNote)
    if not (isinstance(note, bytes) and note.startswith(_APPLE)) or "front" in str(file.exif.tags.get(Base.LensModel)):
        return None
    (count,) = struct.unpack_from(">H", note, len(_APPLE))
    entries = struct.iter_unpack(">HHII", note[len(_APPLE) + 2 :][: 12 * count])
    parts = struct.unpack_from(">6i", note, {entry[:3]: entry[3] for entry in entries}[_ACCELERATION])
    y, x, z = (above / below for above, below in zip(parts[::2], parts[1::2], strict=True))
    if not _AT_REST[0] < (length := math.hypot(x, y, z)) < _AT_REST[1]:
        return None
    turn, portrait = file.exif.turn, file.size[0] < file.size[1]  # a HEIC or an edited photo is turned already
    for _ in range(int(portrait) if turn is None else _QUARTERS[turn]):
        x, y = -y, x
    sign = -1 if turn is None and y > _UPSIDE_DOWN else 1
    return sign * x / length, sign * y / length, z / length
