"""Reads the engine's mesh.glb, which has one primitive and one embedded texture."""

from __future__ import annotations

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...backend.setpiece.errors import InputError
from .arrays import Float32s, Floats, Integers

_INDICES, _FLOATS = {5121: "u1", 5123: "<u2", 5125: "<u4"}, {5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, struct.error)
_JSON_START = 20  # after the file's header and the first chunk's


@dataclass(frozen=True)
class Surface:
    vertices: Floats  # (v, 3), Z up, joined across UV seams
    triangles: Integers  # (t, 3)
    uvs: Floats  # (t, 3, 2), from the texture's bottom-left corner
    inferred: NDArray[np.bool_]  # (t,)
    texture: bytes  # a picture file
    folder: Path  # of the file that it was read from


def read_glb(path: Path) -> Surface:
    try:
        return _surface(path.read_bytes(), path.parent)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or was not written by Setpiece: {error!s:.200}.") from error


def _surface(data: bytes, folder: Path) -> Surface:
    magic, _, length, json_length = struct.unpack_from("<4sIII", data)
    if magic != b"glTF" or length != len(data):
        raise ValueError("it is not a whole GLB file")
    gltf = json.loads(data[_JSON_START : _JSON_START + json_length])
    binary = memoryview(data)[_JSON_START + json_length + 8 :]

    def view(index: int) -> memoryview:
        entry = gltf["bufferViews"][index]
        start, length = entry.get("byteOffset", 0), entry["byteLength"]
        if not 0 <= start < start + length <= len(binary):
            raise ValueError("a part of it is empty or lies outside the file")
        return binary[start : start + length]

    def array(index: int, components: dict[int, str], width: int) -> NDArray[Any]:
        entry = gltf["accessors"][index]
        kind, part = np.dtype(components[entry["componentType"]]), view(entry["bufferView"])
        stride = gltf["bufferViews"][entry["bufferView"]].get("byteStride", kind.itemsize * width)
        start, count = entry.get("byteOffset", 0), entry["count"]
        fits = stride >= kind.itemsize * width and 0 <= start <= start + (count - 1) * stride < len(part)
        if not fits or _WIDTHS[entry["type"]] != width:
            raise ValueError("an array in it has the wrong shape")
        values: NDArray[Any] = np.ndarray((count, width), kind, part, start, (stride, kind.itemsize))
        if not np.isfinite(values).all():
            raise ValueError("it holds numbers that are not finite")
        return values

    primitive = gltf["meshes"][0]["primitives"][0]
    corners = array(primitive["indices"], _INDICES, 1).reshape(-1, 3)
    vertices, vertex_of = _welded(array(primitive["attributes"]["POSITION"], _FLOATS, 3))
    triangles = vertex_of[corners]
    whole = (triangles != np.roll(triangles, 1, axis=1)).all(1)
    uvs = array(primitive["attributes"]["TEXCOORD_0"], _FLOATS, 2) * [1, -1] + [0, 1]
    z_up = vertices[:, [0, 2, 1]] * [1, -1, 1]
    texture = bytes(view(gltf["images"][0]["bufferView"]))
    marks = primitive["attributes"].get("_INFERRED")  # older results have none
    inferred = np.zeros(whole.sum(), np.bool_) if marks is None else array(marks, _FLOATS, 1)[corners[whole, 0], 0] > 0
    return Surface(z_up, triangles[whole], uvs[corners[whole]], inferred, texture, folder)


def _welded(positions: Float32s) -> tuple[Float32s, Integers]:
    """The distinct positions, and the index among them of each position."""
    order = np.lexsort(positions.T)
    ordered = positions[order]
    first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(1)])
    index = np.empty(len(order), np.int32)
    index[order] = np.cumsum(first) - 1
    return ordered[first], index
