"""COLMAP's binary model, as far as tie points and pinhole cameras go."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.schema import Pinhole
from .arrays import Bytes, Floats, Integers, Records, fields_of

T = TypeVar("T")

_COUNT = struct.Struct("<Q")
_CAMERA = struct.Struct("<IiQQ4d")  # id, model, width, height, fx, fy, cx, cy
_PINHOLE = 1  # the model's number
_IMAGE = struct.Struct("<I4d3dI")  # id, rotation, translation, camera
_POINT = struct.Struct("<q3d3BdQ")  # id, position, colour, error, the track's length
OBSERVATION = np.dtype([("pixel", "<f8", 2), ("point", "<i8")])


@dataclass(frozen=True)
class Points:
    ids: Integers  # (n,)
    positions: Floats  # (n, 3)
    colours: Bytes  # (n, 3) sRGB bytes
    errors: Floats  # (n,) in pixels


@dataclass(frozen=True)
class Image:
    name: str
    pinhole: Pinhole
    rotation: Sequence[float]  # world to camera, as a quaternion with w first
    translation: Sequence[float]
    observations: Records  # of OBSERVATION


def read_points(model: Path) -> Points:
    return _read(model / "points3D.bin", _points)


def read_observations(model: Path) -> dict[str, Records]:
    """Where each image, by its name, sees which tie points."""
    return _read(model / "images.bin", _observations)


def write_model(model: Path, images: Sequence[Image], points: Points) -> None:
    lenses = {pinhole: number for number, pinhole in enumerate(dict.fromkeys(image.pinhole for image in images), 1)}
    cameras = [_CAMERA.pack(n, _PINHOLE, p.width, p.height, p.focal, p.focal, p.cx, p.cy) for p, n in lenses.items()]
    tracks = {point: bytearray() for point in points.ids.tolist()}
    posed = []
    for number, image in enumerate(images, 1):
        head = _IMAGE.pack(number, *image.rotation, *image.translation, lenses[image.pinhole])
        posed.append(
            head + image.name.encode() + b"\0" + _COUNT.pack(len(image.observations)) + image.observations.tobytes()
        )
        for index, point in enumerate(image.observations["point"].tolist()):
            tracks[point] += struct.pack("<II", number, index)
    rows = zip(tracks.items(), points.positions.tolist(), points.colours.tolist(), points.errors.tolist(), strict=True)
    ties = [_POINT.pack(n, *at, *colour, error, len(track) // 8) + track for (n, track), at, colour, error in rows]
    model.mkdir()
    for name, records in (("cameras", cameras), ("images", posed), ("points3D", ties)):
        (model / f"{name}.bin").write_bytes(_COUNT.pack(len(records)) + b"".join(records))


def _read(path: Path, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, OverflowError, struct.error) as error:
        raise InputError(f"{path} is damaged or was not written by Setpiece: {error}.") from error


def _points(data: bytes) -> Points:
    rows, offset = [], _COUNT.size
    for _ in range(*_COUNT.unpack_from(data)):
        rows.append(row := _POINT.unpack_from(data, offset))
        offset += _POINT.size + 8 * row[-1]
    table = np.array(rows, float).reshape(-1, 9)
    if offset != len(data) or not np.isfinite(table[:, :4]).all() or (np.abs(table[:, 0]) > 2**53).any():
        raise ValueError("its points do not add up")
    return Points(table[:, 0].astype(np.int64), table[:, 1:4], table[:, 4:7].astype(np.uint8), table[:, 7])


def _observations(data: bytes) -> dict[str, Records]:
    found, offset = {}, _COUNT.size
    for _ in range(*_COUNT.unpack_from(data)):
        end = data.index(b"\0", offset + _IMAGE.size)
        observations: Records = np.frombuffer(
            data, OBSERVATION, _COUNT.unpack_from(data, end + 1)[0], end + 1 + _COUNT.size
        )
        found[data[offset + _IMAGE.size : end].decode()] = observations[fields_of(observations)["point"] >= 0]
        offset = end + 1 + _COUNT.size + observations.nbytes
    return found
