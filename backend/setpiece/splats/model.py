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
from .table import HARMONICS, LOGIT, POSITION, ROTATION, SCALE, in_blocks, in_rows, rows_of, splats_of, take

T = dict(
    shift=0.3, growth=0.12, turn=0.1, logit=0.25, base=0.03, rest=0.016, b1=0.65, b2=0.9, eps=0.0, seen=0.01,
    faint=0.04, widest=8.0, stride=2.0, child=0.62, offset=0.7, unseen=0.02, hs=1, hg=1, hr=1, need=1.0, tilt=0.3, lift=0.02, thick=0.2,
)


class Model:
    def __init__(self, splats: Splats, pixels: Floats, degree: int, hold: float) -> None:
        """`pixels` (n,) is how large a pixel of the nearest photo is at each splat.

        `hold` is the share of its way back to its anchor that a splat takes in a step at the full rate.
        """
        rows = rows_of(splats, degree)
        records = np.zeros((len(rows), adam.RECORD), np.float32)
        records[:, :ROTATION] = rows[:, :ROTATION]
        records[:, adam.NORMAL : adam.GRIP] = Rotation.from_quat(np.roll(splats.rotations, -1, 1)).apply([0, 0, 1])
        records[:, adam.GRIP] = ((splats.opacities - 0.6) / 0.35).clip(0, 1) ** 2
        records[:, adam.STRIDE] = np.minimum(splats.scales[:, 0], T["stride"] * pixels)
        records[:, adam.CEILING] = np.log(T["widest"] * pixels)
        self.count, self.table, self._records = len(rows), in_blocks(rows), in_blocks(records)
        self._means, self._squares = aligned(*self.table.shape), aligned(*self.table.shape)
        self._means[:] = self._squares[:] = 0
        widths = np.diff([POSITION, SCALE, ROTATION, LOGIT, HARMONICS, HARMONICS + 3, rows.shape[1]])
        self.rates = np.repeat([T[k] for k in ("shift", "growth", "turn", "logit", "base", "rest")], widths).astype(np.float32)
        self.holds = np.repeat(np.array([T["hs"], T["hg"], 0, 0, 0, T["hr"]]) * hold, widths).astype(np.float32)

    def step(self, gradient: Float32, usage: Float32, pace: float, pixels: float) -> None:
        tables = self.table, self._means, self._squares, self._records
        betas = np.array([T["b1"], T["b2"], T["eps"], T["seen"], T["tilt"] * pace, T["lift"] * pace, T["thick"]], np.float32)
        paced = self.rates * np.float32(pace), self.holds * np.float32(pace), betas
        spread(adam.step, len(self.table), gradient, usage, *paced, float(pixels), *tables, least=2000)

    def _column(self, table: Float32, column: int) -> Float32:
        return table[:, column].ravel()[: self.count]

    def revise(self, budget: int) -> None:
        """Prune what is faint or hidden, then split those that answer for the most error, up to `budget` splats."""
        visits, error, peak = (self._column(self._records, column) for column in (adam.VISITS, adam.ERROR, adam.PEAK))
        kept = np.flatnonzero((self._column(self.table, LOGIT) > logit(T["faint"])) & (peak > T["unseen"] * np.median(peak)))
        need = error[kept] / np.maximum(visits[kept], 1) ** T["need"]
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
        scales, turns = parents[:, SCALE:ROTATION], Rotation.from_quat(np.roll(parents[:, ROTATION:], -1, 1))
        longest = np.eye(3)[scales.argmax(1)]
        offset = turns.apply(T["offset"] * np.exp(scales) * longest)
        for twins, sign in ((firsts, -1), (firsts + 1, 1)):
            for table in (self.table, self._records):
                table[twins // WIDE, :ROTATION, twins % WIDE] += np.hstack([sign * offset, np.log(T["child"]) * longest])
            self._records[twins // WIDE, adam.STRIDE, twins % WIDE] *= T["child"] ** 0.5

    def splats(self) -> Splats:
        return splats_of(in_rows(self.table, self.count))
