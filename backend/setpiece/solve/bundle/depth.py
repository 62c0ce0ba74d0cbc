"""The residual of depth maps: how far a point lies behind the corrected map of a camera that sees it."""

from __future__ import annotations

import math

import numpy as np

from ...camera.kernels import UNSEEN
from ...core.arrays import Float32, Float64, Int32, Int64
from ...core.kernels import kernel
from .observations import Observations
from .reconstruction import Geometry, Reconstruction, in_camera
from .residual import BY_CORRECTIONS, ERROR, cauchy, cauchy_weight, chain, pixel_rows


class Depth:
    """A map is taken for a plane around each observation, along which the point may slide. Points are positions."""

    size = 1

    def __init__(self, seen: Observations, planes: Float64, basis: Float64, loss_scale: float) -> None:
        """`planes` (n, 3) have the map's logarithm and its slopes by the pixel, and `basis` each correction's value."""
        self.seen, self.camera, self.point = seen, seen.camera, seen.point
        self.planes, self.basis, self.loss_scale = planes, basis, loss_scale

    def losses(self, reconstruction: Reconstruction) -> Float64:
        errors = np.empty((len(self.seen), 1, 1), np.float32)
        self._fill(reconstruction, math.inf, np.array([ERROR]), errors)
        return cauchy(errors.ravel().astype(float) ** 2, self.loss_scale)

    def linearise(self, reconstruction: Reconstruction, columns: Int64, out: Float32) -> None:
        self._fill(reconstruction, self.loss_scale, columns, out)

    def _fill(self, reconstruction: Reconstruction, loss_scale: float, columns: Int64, out: Float32) -> None:
        seen, state = self.seen, (reconstruction.geometry, reconstruction.tangents, reconstruction.corrections)
        _linearise(
            *state, seen.camera, seen.point, seen.xy, seen.weight, self.planes, self.basis, loss_scale, columns, out
        )


@kernel
def _linearise(
    geometry: Geometry, tangents: Float64, corrections: Float64, camera: Int32, point: Int32, xy: Float64,
    weight: Float64, planes: Float64, basis: Float64, loss_scale: float, columns: Int64, out: Float32,
) -> None:  # fmt: skip
    rows = np.zeros((3, BY_CORRECTIONS + basis.shape[1]))
    for i in range(len(xy)):
        local, w = in_camera(geometry, camera[i], point[i])
        u, v = pixel_rows(geometry, tangents, camera[i], point[i], local, w, rows)
        rows[0, ERROR], rows[1, ERROR] = u, v = u - xy[i, 0], v - xy[i, 1]
        chain(geometry, tangents, camera[i], point[i], local, w, (0.0, 0.0, 1 / local[2]), rows, 2)
        rows[2, ERROR] = math.log(local[2]) - planes[i, 0]
        for term in range(basis.shape[1]):
            rows[2, BY_CORRECTIONS + term] = -basis[i, term]
            rows[2, ERROR] -= basis[i, term] * corrections[camera[i], term]
        error = weight[i] * (rows[2, ERROR] - planes[i, 1] * u - planes[i, 2] * v)
        factor, near = weight[i] * cauchy_weight(error * error, loss_scale), abs(u) + abs(v) + abs(error) < UNSEEN
        for k, column in enumerate(columns):
            slope = rows[2, column] - planes[i, 1] * rows[0, column] - planes[i, 2] * rows[1, column]
            out[i, 0, k] = factor * slope if near else 0.0
