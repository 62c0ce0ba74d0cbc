"""The plates' cameras and the tie points, for programs that train on pictures: COLMAP's model and nerfstudio's."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mathutils import Matrix

from ...backend.setpiece.camera.lens import on_plate, to_rays
from ..formats.arrays import Records, fields_of
from ..formats.colmap import OBSERVATION, Image, Points, write_model
from ..scene.cameras import FLIP
from .tracks import Exposure

POINTS_FILE = "points.ply"


def write_colmap(model: Path, exposures: Sequence[Exposure], points: Points, observations: dict[str, Records]) -> None:
    images = []
    for exposure in exposures:
        assert exposure.solved
        name, lens = exposure.solved
        seen = observations.get(name, np.empty(0, OBSERVATION))
        seen = seen[np.isin(seen["point"], points.ids)]
        rays = to_rays(lens, fields_of(seen)["pixel"])[0]
        seen["pixel"] = on_plate(rays, exposure.pinhole)
        seen = seen[rays[:, 2] > 0]  # a fisheye also sees behind its plate
        rotation = (exposure.pose[:3, :3] * FLIP).T
        turn = Matrix(rotation.tolist()).to_quaternion()
        images.append(Image(exposure.plate, exposure.pinhole, turn[:], -rotation @ exposure.pose[:3, 3], seen))
    write_model(model, images, points)


def write_nerfstudio(folder: Path, exposures: Sequence[Exposure], points: Points) -> None:
    frames = [
        {"file_path": exposure.plate, "transform_matrix": exposure.pose.tolist()}
        | {"w": lens.width, "h": lens.height, "fl_x": lens.focal, "fl_y": lens.focal, "cx": lens.cx, "cy": lens.cy}
        for exposure in exposures
        for lens in [exposure.pinhole]
    ]
    transforms: dict[str, object] = {"camera_model": "OPENCV", "frames": frames}
    if len(points.ids):
        transforms["ply_file_path"] = POINTS_FILE
        (folder / POINTS_FILE).write_bytes(_ply(points))
    (folder / "transforms.json").write_text(json.dumps(transforms, indent=1), encoding="utf-8")


def _ply(points: Points) -> bytes:
    columns = [*(f"float {axis}" for axis in "xyz"), *(f"uchar {colour}" for colour in ("red", "green", "blue"))]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points.ids)}"]
    header += [*(f"property {column}" for column in columns), "end_header\n"]
    rows = np.hstack([np.ascontiguousarray(points.positions, "<f4").view(np.uint8), points.colours])
    return "\n".join(header).encode() + rows.tobytes()
