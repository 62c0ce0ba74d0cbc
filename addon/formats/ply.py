"""Splats in the PLY layout of 3DGS."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...backend.setpiece.errors import InputError
from .harmonics import COUNTS
from .splats import SMALLEST_SCALE, Array, Splats

_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"} | {np.dtype(code).name: code for code in (*_TYPES.values(), "f8")}  # as in "float32"
_LONGEST_LINE = 2**16  # of a header, whose comments can be long
_POSITION = ["x", "y", "z"]
_COLOUR = ["f_dc_0", "f_dc_1", "f_dc_2"]
_SCALE = ["scale_0", "scale_1", "scale_2"]
_ROTATION = ["rot_0", "rot_1", "rot_2", "rot_3"]
FLAT = 1e-3  # the thickness of a two-dimensional splat, as a share of its width


def read_ply(path: Path) -> Splats:
    """The splats of a file, less any whose numbers are not finite."""
    try:
        with path.open("rb") as file:
            return _splats(_vertex_table(file))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"Cannot read splats from {path.name}: {error!s:.200}.") from error


def ply_bytes(splats: Splats) -> bytes:
    rest = splats.harmonics[:, 1:].transpose(0, 2, 1).reshape(len(splats), -1)
    opacities = splats.opacities.astype(np.float64).clip(1e-7, 1 - 1e-7)[:, None]
    blocks = [
        (_POSITION, splats.positions),
        (["nx", "ny", "nz"], np.zeros_like(splats.positions)),
        (_COLOUR, splats.harmonics[:, 0]),
        ([f"f_rest_{i}" for i in range(rest.shape[1])], rest),
        (["opacity"], np.log(opacities / (1 - opacities))),
        (_SCALE, np.log(np.maximum(splats.scales, SMALLEST_SCALE))),
        (_ROTATION, splats.rotations),
    ]
    properties = "".join(f"property float {name}\n" for names, _ in blocks for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(splats)}\n{properties}end_header\n"
    return header.encode() + np.concatenate([values for _, values in blocks], axis=1, dtype="<f4").tobytes()


def _vertex_table(file: BinaryIO) -> Array:
    if file.readline(8).strip() != b"ply":
        raise ValueError("it is not a PLY file")
    encoding, elements = "", []
    columns: list[list[str]] = []
    while (words := file.readline(_LONGEST_LINE).decode("latin-1").split()) != ["end_header"]:
        match words:
            case []:
                raise ValueError("its header is cut short")
            case ["format", name, _]:
                encoding = name
            case ["element", name, size]:
                elements.append((name, int(size)))
            case ["property", *column] if len(elements) == 1:
                columns.append(column)
    name, count = elements[0] if elements else ("", 0)
    if name != "vertex":
        raise ValueError("it is compressed, or does not start with its vertices. Export it as a plain PLY")
    plain = columns and all(len(column) == 2 and column[0] in _TYPES for column in columns)
    if not plain or encoding not in _BYTE_ORDERS or count < 0:
        raise ValueError("its header is damaged, or its vertices hold more than plain numbers")
    row = np.dtype([(name, _TYPES[kind]) for kind, name in columns])
    row = row.newbyteorder(_BYTE_ORDERS[encoding])  # type: ignore[arg-type]
    if encoding == "ascii":
        lines = [line for _, line in zip(range(count), filter(bytes.split, file), strict=False)]
        table = np.loadtxt(lines, row, comments=None, ndmin=1, encoding="ascii") if lines else np.empty(0, row)
    else:
        table = np.fromfile(file, row, min(count, Path(file.name).stat().st_size // row.itemsize))
    if len(table) < count:
        raise ValueError(f"it is cut short after {len(table):,} of {count:,} splats")
    return table


def _splats(table: Array) -> Splats:
    names = table.dtype.names or ()
    if missing := [name for name in (*_POSITION, *_COLOUR, "opacity", *_SCALE[:2], *_ROTATION) if name not in names]:
        raise ValueError(f"it has no {missing[0]}, so it is a mesh or a plain point cloud")
    rest = sum(name.startswith("f_rest_") for name in names)
    if rest / 3 + 1 not in COUNTS or any(f"f_rest_{index}" not in names for index in range(rest)):
        raise ValueError(f"its {rest} f_rest values fit no degree from 0 to 3")
    if not len(table):
        raise ValueError("it holds none")

    def columns(wanted: list[str]) -> Array:
        return structured_to_unstructured(table[wanted], np.float32)

    by_coefficient = [f"f_rest_{channel * rest // 3 + k}" for k in range(rest // 3) for channel in range(3)]
    with np.errstate(all="ignore"):
        harmonics = columns(_COLOUR + by_coefficient)
        scales = np.exp(columns([name for name in _SCALE if name in names]))
        if scales.shape[1] == 2:
            scales = np.column_stack([scales, FLAT * scales.min(1)])
        rotations = columns(_ROTATION)
        lengths = np.linalg.norm(rotations, axis=1, keepdims=True)
        rotations = rotations / lengths
        opacities = 1 / (1 + np.exp(-columns(["opacity"])))
        parts = (columns(_POSITION), scales, rotations, opacities, harmonics)
        finite = np.isfinite(sum(np.einsum("ij->i", part) for part in (*parts, lengths, lengths**-2)))
    if not finite.any():
        raise ValueError("none of them has finite numbers")
    splats = Splats(parts[0], scales, rotations, opacities[:, 0], harmonics.reshape(len(table), -1, 3))
    return splats if finite.all() else splats[finite]
