"""The geometry of two photos, in unit rays."""

from __future__ import annotations

import math

import numpy as np
import pycolmap

from ...camera.intrinsics import FOCAL
from ...core.arrays import Float64
from ..bundle.reconstruction import Reconstruction
from ..features.matching import EPIPOLAR_ERROR, ransac


def pixel_angle(recon: Reconstruction, photo: int) -> float:
    return math.exp(-recon.lenses[recon.lens_of[photo], FOCAL])


def relative_pose(first: Float64, second: Float64, pixel: float) -> Float64 | None:
    """(3, 4) from the first camera to the second, a unit apart. `pixel` is a working pixel's angle."""
    found = pycolmap.estimate_relative_pose(first, second, ransac(EPIPOLAR_ERROR * pixel, 300))
    return None if found is None else np.array(found["cam2_from_cam1"].matrix())


def epipolar_errors(first_pose: Float64, first: Float64, second_pose: Float64, second: Float64) -> Float64:
    """Sampson's distance in radians, for the rays of two cameras with (3, 4) world-to-camera poses."""
    first, second = first @ first_pose[:, :3], second @ second_pose[:, :3]
    baseline = first_pose[:, 3] @ first_pose[:, :3] - second_pose[:, 3] @ second_pose[:, :3]
    normals, other_normals = np.cross(baseline, first), np.cross(baseline, second)
    return np.abs((normals * second).sum(axis=1)) / np.sqrt((normals**2 + other_normals**2).sum(axis=1) + 1e-30)


def parallax(first: Float64, second: Float64) -> float:
    """The median angle between matched rays that no turn of the camera explains."""
    left, _, right = np.linalg.svd(first.T @ second)
    return float(np.median(np.linalg.norm(first @ left @ right - second, axis=1)))
