"""Draws a table of splats as 3DGS does, and carries a loss's gradient back to it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..camera.view import View
from ..core.arrays import Float32, Floats
from ..core.simd import WIDE, aligned
from ..core.threads import spread
from ..core.values import Splats
from . import projection, tiles
from .table import DC, in_blocks, rows_of

NEAR = 1e-4
FEWEST_BLOCKS = 2000  # that are worth a thread


class Render:
    """`padded` (4, h, w) is the colour over black, then one minus alpha. It is whole tiles, and `image` is its view."""

    def __init__(self, table: Float32, view: View) -> None:
        camera = np.vstack([view.world_to_camera, view.lens, [*view.centre, NEAR]]).astype(np.float32)
        self._table, self._flat = table, aligned(len(table), tiles.COLUMNS, WIDE)
        self._frame, shown = (camera, view.width, view.height), np.empty(len(table), np.bool_)
        spread(projection.project, len(table), *self._frame, table, self._flat, shown, least=FEWEST_BLOCKS)
        across, down = -(-view.width // tiles.TILE), -(-view.height // tiles.TILE)
        self._bins = tiles.Bins(*tiles.assign(self._flat, shown, across, down))
        self.padded = aligned(4, down * tiles.TILE, across * tiles.TILE)
        spread(tiles.blend, across * down, self._flat, *self._bins[:3], self.padded)
        self.image = self.padded[:, : view.height, : view.width]

    def backward(self, by_image: Float32) -> tuple[Float32, Float32]:
        """The gradient by the table and each splat's usage, as `project_backward` gives them.

        `by_image` (5, h, w) is the gradient by `padded`, and then each pixel's error.
        """
        bins, table = self._bins, self._table
        shares = aligned(len(bins.entries), WIDE)
        spread(tiles.blend_backward, len(bins.starts) - 1, self._flat, *bins[:3], self.padded, by_image, shares)
        results = aligned(*table.shape), aligned(len(table), 2, WIDE)
        known = table, self._flat, bins.first_share, shares
        spread(projection.project_backward, len(table), *self._frame, *known, *results, least=FEWEST_BLOCKS)
        return results


def grey_table(splats: Splats, values: Floats) -> Float32:
    """A table in which each splat's colour is its number in `values`, which is zero or more."""
    return in_blocks(rows_of(replace(splats, harmonics=((values[:, None, None] - 0.5) / DC).repeat(3, 2))))
