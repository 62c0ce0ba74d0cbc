"""Gaussian splats as arrays, and how they move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import harmonics
from .arrays import Flags, Floats

# From a file's axes to Blender's, by the axis that points up in the file.
TO_Z_UP = {
    "Z": np.eye(4),
    "Y": np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]),
    "-Y": np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]]),
}
SMALLEST_SCALE = 1e-12  # the formats store its logarithm


@dataclass(frozen=True)
class Splats:
    positions: Floats  # (n, 3)
    scales: Floats  # (n, 3), standard deviations
    rotations: Floats  # (n, 4), unit quaternions, w first
    opacities: Floats  # (n,), from 0 to 1
    harmonics: Floats  # (n, 1 | 4 | 9 | 16, 3), as in 3DGS: sRGB is 0.5 plus their sum

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | Flags) -> Splats:
        return Splats(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def degree(self) -> int:
        return harmonics.COUNTS.index(self.harmonics.shape[1])

    def transformed(self, matrix: Floats) -> Splats:
        """The splats under a 4x4 affine map, which may stretch, shear or mirror them."""
        linear = matrix[:3, :3]
        axes, scales, _ = np.linalg.svd(linear @ rotation_matrices(self.rotations) * self.scales[:, None])
        axes *= np.sign(np.linalg.det(axes))[:, None, None]
        turned = harmonics.turning(linear, self.harmonics.shape[1]).astype(np.float32) @ self.harmonics
        return Splats(self.positions @ linear.T + matrix[:3, 3], scales, _quaternions(axes), self.opacities, turned)


def joined(parts: Sequence[Splats]) -> Splats:
    """One set, of the highest degree among the parts."""
    count = max(part.harmonics.shape[1] for part in parts)
    padded = [np.pad(part.harmonics, ((0, 0), (0, count - part.harmonics.shape[1]), (0, 0))) for part in parts]
    rest = [name for name in vars(parts[0]) if name != "harmonics"]
    return Splats(
        harmonics=np.concatenate(padded),
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in rest},
    )


def rotation_matrices(quaternions: Floats) -> Floats:
    """(n, 3, 3) from (n, 4) unit quaternions, w first."""
    w, x, y, z = quaternions.T
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.moveaxis(np.array(rows), 2, 0)


def _quaternions(matrices: Floats) -> Floats:
    """The inverse of `rotation_matrices`. Every row of 4qqᵀ is a multiple of q; the longest is the most exact."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(matrices, 0, 2)
    outer = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    rows = outer[np.diagonal(outer).argmax(1), :, np.arange(len(matrices))]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
