"""Reads the engine's mesh.glb, which has one primitive and one embedded texture."""

from __future__ import annotations

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...backend.setpiece.errors import InputError
from .splats import Array

_COMPONENTS = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3}
_JSON_START = 20  # after the file's header and the first chunk's


@dataclass(frozen=True)
class Surface:
    vertices: Array  # (v, 3), Z up, joined across UV seams
    triangles: Array  # (t, 3)
    uvs: Array  # (t, 3, 2), from the texture's bottom-left corner
    texture: bytes  # a picture file


def read_glb(path: Path) -> Surface:
    try:
        return _surface(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, struct.error) as error:
        raise InputError(f"{path} is damaged or was not written by Setpiece: {error}.") from error


def _surface(data: bytes) -> Surface:
    magic, _, length, json_length = struct.unpack_from("<4sIII", data)
    if magic != b"glTF" or length != len(data):
        raise ValueError("it is not a whole GLB file")
    gltf = json.loads(data[_JSON_START : _JSON_START + json_length])
    binary = memoryview(data)[_JSON_START + json_length + 8 :]

    def view(index: int) -> memoryview:
        entry = gltf["bufferViews"][index]
        return binary[entry.get("byteOffset", 0) :][: entry["byteLength"]]

    def array(index: int) -> Array:
        entry = gltf["accessors"][index]
        kind, width = np.dtype(_COMPONENTS[entry["componentType"]]), _WIDTHS[entry["type"]]
        strides = (gltf["bufferViews"][entry["bufferView"]].get("byteStride", kind.itemsize * width), kind.itemsize)
        return np.ndarray((entry["count"], width), kind, view(entry["bufferView"]), entry.get("byteOffset", 0), strides)

    primitive = gltf["meshes"][0]["primitives"][0]
    corners = array(primitive["indices"]).reshape(-1, 3)
    vertices, vertex_of = _welded(array(primitive["attributes"]["POSITION"]))
    triangles = vertex_of[corners]
    whole = (triangles != np.roll(triangles, 1, axis=1)).all(1)
    uvs = array(primitive["attributes"]["TEXCOORD_0"]) * [1, -1] + [0, 1]
    z_up = vertices[:, [0, 2, 1]] * [1, -1, 1]
    return Surface(z_up, triangles[whole], uvs[corners[whole]], bytes(view(gltf["images"][0]["bufferView"])))


def _welded(positions: Array) -> tuple[Array, Array]:
    """The distinct positions, and the index among them of each position."""
    order = np.lexsort(positions.T)
    ordered = positions[order]
    first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(1)])
    index = np.empty(len(order), np.int32)
    index[order] = np.cumsum(first) - 1
    return ordered[first], index
