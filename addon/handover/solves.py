"""The plates' cameras and the tie points, for programs that train on pictures: COLMAP's model and nerfstudio's."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mathutils import Matrix

from ...backend.setpiece.schema import Lens, Pinhole
from ..formats.arrays import Floats, Records, fields_of
from ..formats.colmap import SIGHTING, Image, Points, write_model
from ..scene.cameras import FLIP
from .tracks import Exposure

POINTS_FILE = "points.ply"
_STEPS = 30  # of undistorting by iteration; ten are enough for any lens but a near fisheye


def write_colmap(model: Path, exposures: Sequence[Exposure], points: Points, sightings: dict[str, Records]) -> None:
    images = []
    for exposure in exposures:
        assert exposure.solved
        name, lens = exposure.solved
        seen = sightings.get(name, np.empty(0, SIGHTING))
        seen = seen[np.isin(seen["point"], points.ids)]
        seen["pixel"] = _on_plate(fields_of(seen)["pixel"], lens, exposure.pinhole)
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


def _on_plate(pixels: Floats, lens: Lens, plate: Pinhole) -> Floats:
    """Where (n, 2) pixels of the footage lie in its undistorted plate."""
    bent = (pixels - [lens.cx, lens.cy]) / [lens.fx, lens.fy]
    straight = bent
    for _ in range(_STEPS):
        x, y = straight.T
        r2 = x * x + y * y
        slant = [2 * lens.p1 * x * y + lens.p2 * (r2 + 2 * x * x), lens.p1 * (r2 + 2 * y * y) + 2 * lens.p2 * x * y]
        straight = (bent - np.transpose(slant)) / (1 + lens.k1 * r2 + lens.k2 * r2 * r2)[:, None]
    return straight * plate.focal + [plate.cx, plate.cy]


def _ply(points: Points) -> bytes:
    columns = [*(f"float {axis}" for axis in "xyz"), *(f"uchar {colour}" for colour in ("red", "green", "blue"))]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points.ids)}"]
    header += [*(f"property {column}" for column in columns), "end_header\n"]
    rows = np.hstack([np.ascontiguousarray(points.positions, "<f4").view(np.uint8), points.colours])
    return "\n".join(header).encode() + rows.tobytes()
