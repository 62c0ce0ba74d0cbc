"""Splats in the PLY layout of 3DGS."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .arrays import Records
from .compressed_ply import decompressed
from .decoding import check_count, refusing, sound
from .ply_tables import column_names, columns, higher_harmonics, read_header, read_tables
from .splats import SMALLEST_SCALE, Splats

_POSITION = ["x", "y", "z"]
_COLOUR = ["f_dc_0", "f_dc_1", "f_dc_2"]
_SCALE = ["scale_0", "scale_1", "scale_2"]
_ROTATION = ["rot_0", "rot_1", "rot_2", "rot_3"]
_LINEAR_OPACITY = "opacity_linear"  # PlayCanvas's, in place of the logit
FLAT = 1e-3  # the thickness of a two-dimensional splat, as a share of its width


def read_ply(path: Path) -> Splats:
    """The splats of a plain or a compressed file, less any whose numbers are not finite."""
    with refusing(path), path.open("rb") as file:
        tables = read_tables(file, "chunk", "vertex", "sh")
        check_count(len(tables.get("vertex", ())))
        if "chunk" in tables:
            return sound(decompressed(tables["chunk"], tables["vertex"], tables.get("sh")))
        return sound(_splats(tables["vertex"]))


def is_compressed(path: Path) -> bool:
    with refusing(path), path.open("rb") as file:
        return any(name == "chunk" for name, _, _ in read_header(file)[1])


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


def _splats(table: Records) -> Splats:
    names = column_names(table)
    opacity = _LINEAR_OPACITY if _LINEAR_OPACITY in names else "opacity"
    if missing := [name for name in (*_POSITION, *_COLOUR, opacity, *_SCALE[:2], *_ROTATION) if name not in names]:
        raise ValueError(f"it has no {missing[0]}, so it is a mesh or a plain point cloud")
    harmonics = columns(table, _COLOUR + higher_harmonics(table)).reshape(len(table), -1, 3)
    scales = np.exp(columns(table, [name for name in _SCALE if name in names]))
    if scales.shape[1] == 2:
        scales = np.column_stack([scales, FLAT * scales.min(1)])
    opacities = columns(table, [opacity])[:, 0]
    if opacity != _LINEAR_OPACITY:
        opacities = 1 / (1 + np.exp(-opacities))
    return Splats(columns(table, _POSITION), scales, columns(table, _ROTATION), opacities, harmonics)
