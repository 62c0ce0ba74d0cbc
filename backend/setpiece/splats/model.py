"""Splats as parameters to optimise, which can be pruned and split."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from ..core.arrays import Float32, Floats, Int64
from ..core.simd import WIDE, aligned
from ..core.threads import each, spread
from ..core.values import Splats
from . import adam
from .merge import SURE_OPACITY, UNSURE_OPACITY
from .render import FEWEST_BLOCKS
from .table import HARMONICS, LOGIT, POSITION, ROTATION, SCALE, in_blocks, in_rows, rows_of, splats_of, take

# Adam's step sizes at the full pace: for position, scale, rotation, opacity, and the harmonics of degree 0, 1 and more.
# A position counts in the splat's own widths, so near and far parts move alike.
RATES = 0.3, 0.12, 0.1, 0.25, 0.03, 0.016, 0.002
# The strengths of their holds. Free higher harmonics would fit each photo, and show rainbows between them.
HELD = 1, 1, 0, 0, 0, 1, 10
# In pixels. A large splat at the rim of what the photos show would otherwise swell and drift into unseen space.
WIDEST, LONGEST_STRIDE = 8.0, 2.0
FAINT, HIDDEN = 0.04, 0.02  # splats are pruned under this opacity, or this share of the median's largest weight
CHILD, CHILD_OFFSET = 0.62, 0.7  # a split splat's longest axis and its distance from the centre, of its parent's axis


def _turned(rotations: Float32, vectors: Floats) -> Floats:
    return Rotation.from_quat(np.roll(rotations, -1, 1)).apply(vectors)


class Model:
    def __init__(self, splats: Splats, pixels: Floats, degree: int, hold: float) -> None:
        """`pixels` (n,) is how large a pixel of the nearest photo is at each splat.

        `hold` is the share of its way back to its anchor that a splat takes in a step at the full rate.
        """
        rows = rows_of(splats, degree)
        records = np.zeros((len(rows), adam.RECORD), np.float32)
        records[:, :ROTATION] = rows[:, :ROTATION]
        records[:, adam.NORMAL : adam.GRIP] = _turned(splats.rotations, np.array([0.0, 0, 1]))
        records[:, adam.GRIP] = ((splats.opacities - UNSURE_OPACITY) / (SURE_OPACITY - UNSURE_OPACITY)).clip(0, 1) ** 2
        records[:, adam.STRIDE] = np.minimum(splats.scales[:, 0], LONGEST_STRIDE * pixels)
        records[:, adam.CEILING] = np.log(WIDEST * pixels)
        self.count, self.table, self._records = len(rows), in_blocks(rows), in_blocks(records)
        self._means, self._squares = aligned(*self.table.shape), aligned(*self.table.shape)
        self._means[:] = self._squares[:] = 0
        starts = POSITION, SCALE, ROTATION, LOGIT, HARMONICS, HARMONICS + 3, HARMONICS + 12
        widths = np.diff(np.minimum([*starts, rows.shape[1]], rows.shape[1]))
        self._rates, self._holds = np.array([RATES, np.multiply(HELD, hold)], np.float32).repeat(widths, axis=1)

    def step(self, gradient: Float32, usage: Float32, pace: float, pixels: int) -> None:
        """From what `Render.backward` gave for a crop of a photo with so many pixels."""
        how = self._rates, self._holds, float(pace), pixels
        tables = self.table, self._means, self._squares, self._records
        spread(adam.step, len(self.table), gradient, usage, *how, *tables, least=FEWEST_BLOCKS)

    def _column(self, table: Float32, column: int) -> Float32:
        return table[:, column].ravel()[: self.count]

    def revise(self, budget: int) -> None:
        """Prune what is faint or hidden, then split those that answer for the most error, up to `budget`."""
        visits, error, peak = (self._column(self._records, column) for column in (adam.VISITS, adam.ERROR, adam.PEAK))
        kept = np.flatnonzero((self._column(self.table, LOGIT) > logit(FAINT)) & (peak >= HIDDEN * np.median(peak)))
        if not len(kept):  # the photos show nothing but background
            return
        need = error[kept] / np.maximum(visits[kept], 1)
        split = np.zeros(len(kept), np.bool_)
        split[np.argsort(-need, kind="stable")[: max(0, min(budget - len(kept), len(kept) // 2))]] = True
        rows = kept.repeat(1 + split)  # twins stay side by side, which keeps a tile's splats close in memory
        tables = self.table, self._means, self._squares, self._records
        self.table, self._means, self._squares, self._records = each(lambda table: take(table, rows), tables)
        self.count = len(rows)
        self._records[:, adam.VISITS : adam.PEAK] = 0
        self._part(np.flatnonzero(rows[1:] == rows[:-1]))

    def _part(self, firsts: Int64) -> None:
        """Move each of these splats and its twin, which follows it, apart along their longest axis."""
        if not len(firsts):
            return
        parents = self.table[firsts // WIDE, :LOGIT, firsts % WIDE]
        scales = parents[:, SCALE:ROTATION]
        longest = np.eye(3)[scales.argmax(1)]
        offset = _turned(parents[:, ROTATION:], CHILD_OFFSET * np.exp(scales) * longest)
        for twins, sign in ((firsts, -1), (firsts + 1, 1)):
            for table in (self.table, self._records):
                table[twins // WIDE, :ROTATION, twins % WIDE] += np.hstack([sign * offset, np.log(CHILD) * longest])
            self._records[twins // WIDE, adam.STRIDE, twins % WIDE] *= CHILD**0.5

    def splats(self) -> Splats:
        return splats_of(in_rows(self.table, self.count))
