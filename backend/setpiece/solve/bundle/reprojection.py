"""The residual of observations: how far each is from its point's projection."""

from __future__ import annotations

import numpy as np

from ...camera.kernels import UNSEEN
from ...core.arrays import Float32, Float64, Int32, Int64
from ...core.kernels import kernel
from ...core.threads import spread
from .observations import Observations
from .reconstruction import WORTH_A_THREAD, Geometry, Reconstruction, in_camera
from .residual import BY_CORRECTIONS, ERROR, cauchy, cauchy_weight, pixel_rows


class Reprojection:
    size = 2

    def __init__(self, seen: Observations, loss_scale: Float64 | float, roots: Float64 | None = None) -> None:
        """`roots` (n, 2, 2) take the weights' place, for observations that hold better one way than another."""
        self.seen, self.camera, self.point, self.loss_scale = seen, seen.camera, seen.point, loss_scale
        self.roots = np.zeros((0, 2, 2)) if roots is None else roots

    def errors(self, reconstruction: Reconstruction) -> Float64:
        """(n,) weighted."""
        if len(self.roots):
            return np.linalg.norm(np.einsum("nij,nj->ni", self.roots, reconstruction.offsets(self.seen)), axis=1)
        return reconstruction.errors(self.seen) * self.seen.weight

    def losses(self, reconstruction: Reconstruction) -> Float64:
        return cauchy(self.errors(reconstruction) ** 2, self.loss_scale)

    def linearise(self, reconstruction: Reconstruction, columns: Int64, out: Float32) -> None:
        seen, state = self.seen, (reconstruction.geometry, reconstruction.tangents)
        weights = seen.weight, self.roots, np.full(len(seen), self.loss_scale, float)
        spread(
            _linearise,
            len(seen),
            *state,
            seen.camera,
            seen.point,
            seen.xy,
            *weights,
            columns,
            out,
            least=WORTH_A_THREAD,
        )


@kernel
def _linearise(
    start: int, stop: int, geometry: Geometry, tangents: Float64, camera: Int32, point: Int32, xy: Float64,
    weight: Float64, roots: Float64, loss_scale: Float64, columns: Int64, out: Float32,
) -> None:  # fmt: skip
    rows = np.zeros((2, max(BY_CORRECTIONS, columns[-1] + 1)))
    for i in range(start, stop):
        local, w = in_camera(geometry, camera[i], point[i])
        u, v = pixel_rows(geometry, tangents, camera[i], point[i], local, w, rows)
        rows[0, ERROR], rows[1, ERROR] = u, v = u - xy[i, 0], v - xy[i, 1]
        a, b, c, d = weight[i], 0.0, 0.0, weight[i]
        if len(roots):
            a, b, c, d = roots[i, 0, 0], roots[i, 0, 1], roots[i, 1, 0], roots[i, 1, 1]
        factor = cauchy_weight((a * u + b * v) ** 2 + (c * u + d * v) ** 2, loss_scale[i])
        near = abs(u) + abs(v) < UNSEEN
        for k in range(len(columns)):
            across, down = factor * rows[0, np.uint64(columns[k])], factor * rows[1, np.uint64(columns[k])]
            out[i, 0, k], out[i, 1, k] = (a * across + b * down, c * across + d * down) if near else (0.0, 0.0)
