"""All views side by side, to ask which of them show what one shows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Bools, Float32, Float64
from .view import View

NEARBY = 50  # views that one is compared with, which keeps the time in proportion to their number
_PROBES = 100


class Covisibility:
    def __init__(self, views: Sequence[View]) -> None:
        self.views = views
        self.centres, self.focals = np.array([v.centre for v in views]), np.array([[v.focal] for v in views])
        self.to_unit_frame = np.array([v.projection / [[v.width], [v.height], [1]] for v in views])

    def against(self, index: int, probes: Float32) -> tuple[Bools, Float64, Float64]:
        """For each view and probe: whether it is in frame, and against view `index` the sight line and pixel size."""
        x, y, z = (self.to_unit_frame[:, :, :3] @ probes.T + self.to_unit_frame[:, :, 3:]).transpose(1, 0, 2)
        offsets = self.centres[:, None] - probes
        distances = np.sqrt(np.einsum("vpk,vpk->vp", offsets, offsets))
        directions, sizes = offsets / distances[..., None], distances / self.focals
        return (x > 0) & (x < z) & (y > 0) & (y < z), directions - directions[index], sizes / sizes[index]

    def nearby(self, index: int, points: Float32) -> list[int]:
        """The other views in order; of more than NEARBY, those that show its (n, 3) points most as it does."""
        others = np.delete(np.arange(len(self.views)), index)
        if len(others) > NEARBY:
            shown, turns, coarser = self.against(index, points[:: len(points) // _PROBES + 1])
            scores = (shown * (4 - np.einsum("vpk,vpk->vp", turns, turns)) / np.maximum(coarser, 1)).sum(1)[others]
            best = np.argsort(-scores, kind="stable")[:NEARBY]
            others = np.sort(others[best[scores[best] > 0]])
        return others.tolist()  # type: ignore[no-any-return]
