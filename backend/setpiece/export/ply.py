"""Splats in the PLY layout of the original 3D Gaussian Splatting code."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement
from scipy.special import logit

from ..core.values import Splats


def write_ply(splats: Splats, path: Path) -> None:
    count = len(splats.positions)
    groups = {
        "f_dc": splats.harmonics[:, 0],
        "f_rest": splats.harmonics[:, 1:].transpose(0, 2, 1).reshape(count, -1),  # channel by channel
        "opacity": logit(splats.opacities.clip(1e-6, 1 - 1e-6))[:, None],
        "scale": np.log(splats.scales),
        "rot": splats.rotations,
    }
    names = ["x", "y", "z", "nx", "ny", "nz"]
    names += [
        name if name == "opacity" else f"{name}_{i}" for name, group in groups.items() for i in range(group.shape[1])
    ]
    table = np.hstack([splats.positions, np.zeros((count, 3)), *groups.values()], dtype="<f4")
    rows = np.ascontiguousarray(table).view([(name, "<f4") for name in names])[:, 0]
    PlyData([PlyElement.describe(rows, "vertex")]).write(path)
