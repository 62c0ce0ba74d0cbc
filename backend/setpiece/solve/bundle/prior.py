"""The residual of priors: how far single unknowns are from what is expected of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Float32, Float64, Int32, Int64, Ints
from .reconstruction import Reconstruction
from .residual import BY_CAMERA, BY_POINT, ERROR
from .unknowns import FREE, Unknowns, camera_values, point_values


@dataclass(frozen=True)
class Prior:
    """On cameras or on points, not both. A mean of NaN is wherever the unknown stands, and only limits each step."""

    camera: Int32
    point: Int32
    column: Int64  # of a Jacobian
    mean: Float64
    sigma: Float64
    size = 1

    @staticmethod
    def on_cameras(unknowns: Unknowns, cameras: Ints) -> Prior:
        """Once for each unknown of these cameras that has one."""
        sigmas = unknowns.sigmas[cameras]
        camera, slot = np.nonzero((sigmas > 0) & (sigmas < FREE))
        first = np.unique(unknowns.names[cameras[camera], slot], return_index=True)[1]
        camera, slot = cameras[camera[first]].astype(np.int32), slot[first]
        values = unknowns.means[camera, slot], unknowns.sigmas[camera, slot]
        return Prior(camera, np.full_like(camera, -1), BY_CAMERA + slot, *values)

    @staticmethod
    def on_points(points: Ints, slots: list[int], mean: Float64 | float, sigma: Float64 | float) -> Prior:
        """`mean` and `sigma` broadcast to (points, slots)."""
        point, slot, mean, sigma = map(
            np.ravel, np.broadcast_arrays(points[:, None].astype(np.int32), slots, mean, sigma)
        )
        return Prior(np.full_like(point, -1), point, BY_POINT + slot, mean, sigma)

    def errors(self, reconstruction: Reconstruction) -> Float64:
        if (self.camera >= 0).all():
            values, slot = camera_values(reconstruction, self.camera), self.column - BY_CAMERA
        else:
            values, slot = point_values(reconstruction, self.point), self.column - BY_POINT
        return np.where(np.isnan(self.mean), 0, values[np.arange(len(slot)), slot] - self.mean) / self.sigma

    def losses(self, reconstruction: Reconstruction) -> Float64:
        return self.errors(reconstruction) ** 2

    def linearise(self, reconstruction: Reconstruction, columns: Int64, out: Float32) -> None:
        out[:] = 0
        out[:, 0, ERROR] = self.errors(reconstruction)
        out[np.arange(len(out)), 0, columns.searchsorted(self.column)] = 1 / self.sigma
