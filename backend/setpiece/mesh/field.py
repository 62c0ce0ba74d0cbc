"""Inside and outside, for the whole scene at once.

Every line of sight votes: outside before its depth, and inside just behind it. Where the votes are weak or missing,
the answer spreads in from around, so the surface goes on through holes and closes behind things.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..camera.attention import GRID, coarseness_across
from ..camera.maps import UNKNOWN, DepthMap
from ..core.arrays import Bools, Float32, Float64, Floats, Int8, Int32
from ..core.kernels import f32, kernel, project
from ..core.threads import spread

BAND_CELLS, BAND_ERRORS = 2.0, 3.0  # a depth speaks for this many cells around it, or this many of its errors
CELL_ERRORS = 1.5  # cells are no finer than this many errors, which keeps unsure walls smooth
P = np.array([0.25, 0.6, 0.003, 0.02, 0.05, 0.01, 0.02, 2, 0.8, 1, 0.5], f32)
Q = dict(lam=0.05, up=1, sweeps=30, wish=0.06, relief=0.25, cpow=0.5, flat=2, fc=1.5)


class Support(NamedTuple):
    measured: Bools  # the share of the vote that trusted depth gives to a surface at the point
    guessed: Floats  # the share that any depth does


@dataclass(frozen=True)
class Field:
    maps: Sequence[DepthMap]
    cell_pixels: float  # the cells' size where the subject bends, in the maps' pixels
    coarseness: Float32  # (maps, GRID, GRID) across each map

    @staticmethod
    def of(maps: Sequence[DepthMap], cell_pixels: float, even: bool) -> Field:
        """With cells of so many pixels on the subject and, unless `even`, larger ones around it."""
        if even:
            return Field(maps, cell_pixels, np.ones((len(maps), GRID, GRID), f32))
        return Field(maps, cell_pixels, coarseness_across(maps))

    def samples(self, index: int) -> tuple[Floats, Floats]:
        """Points of one map that call for cells, and those cells' sizes."""
        m, step = self.maps[index], max(1, round(self.cell_pixels))
        every = np.s_[::step, ::step]
        error = np.where(m.trusted[every], m.error[every], m.error[every] + P[5])
        keep = ~m.background[every] & (m.trusted[every] | (error < Q["wish"]))
        coarse = cv2.resize(self.coarseness[index], error.shape[::-1])
        facing = np.abs(m.normal[..., 2]).clip(30) * f32(m.view.focal / 127)
        relief = cv2.blur(np.abs(cv2.blur(1 / m.depth, (7, 7)) * m.depth - 1) * facing, (3, 3))[every]
        pixels = self.cell_pixels * np.where(relief > Q["relief"], coarse ** Q["cpow"], np.maximum(Q["flat"], Q["fc"] * coarse))
        sizes = m.depth[every] * np.maximum(pixels / m.view.focal, CELL_ERRORS * error)
        return m.view.lift(m.depth)[every][keep], sizes[keep]

    def _votes(self, points: Floats, cells: Floats) -> Floats:
        points, cells = np.ascontiguousarray(points, f32), np.ascontiguousarray(cells, f32)
        sums = np.zeros((len(points), 4), f32)
        for m in self.maps:
            camera = m.view.projection.astype(f32), m.view.lens.astype(f32)
            pixels = m.depth, m.error, m.normal, m.trusted, m.background
            spread(_vote, len(points), points, cells, *camera, *pixels, f32(5 * self.cell_pixels), sums, P)
        return sums

    def solve(self, points: Floats, cells: Floats, links: Int32) -> Floats:
        """From -1 inside to 1 outside, at the corners of a grid; near the surface, the distance in bands."""
        return _diffuse(self._votes(points, cells), links, f32(Q["lam"]) * np.array([1, 1, Q["up"]] * 2, f32), Q["sweeps"])

    def support(self, points: Floats, cells: Floats) -> Support:
        sums = self._votes(points, cells)
        return Support(*(sums[:, 2:] / (sums[:, 1:2] + f32(1e-30))).T)


@kernel
def _vote(
    start: int, stop: int, points: Floats, cells: Floats, projection: Float64, lens: Floats,
    depths: Float32, errors: Float32, normals: Int8, trusted: Bools, background: Bools, widest: float, sums: Float32, P: Floats
) -> None:  # fmt: skip
    """Add one map's weighted vote, its weight, and that weight if the surface is measured or guessed, to `sums`."""
    height, width = depths.shape
    for i in range(start, stop):
        column, row, depth = project(projection, points[i, 0], points[i, 1], points[i, 2])
        if not (depth > 0 and 0 <= column < width and 0 <= row < height):
            continue
        x, y = np.uint32(column), np.uint32(row)
        surface, error, sure = depths[y, x], errors[y, x], trusted[y, x]
        if background[y, x]:
            sums[i, 0] += P[4]
            sums[i, 1] += P[4]
            continue
        if error >= UNKNOWN:
            continue
        error = error if sure else error + P[5]
        # The distance to the pixel's own plane, which is exact on a slope where the nearest pixel's depth is not.
        nx, ny, nz = f32(normals[y, x, 0]) / lens[0], f32(normals[y, x, 1]) / lens[1], f32(normals[y, x, 2])
        facing = (nx * (f32(x) + f32(0.5) - lens[2]) + ny * (f32(y) + f32(0.5) - lens[3]) + nz) * f32(-1 / 127)
        aside = (nx * (column - f32(x) - f32(0.5)) + ny * (row - f32(y) - f32(0.5))) * f32(1 / 127)
        facing = max(facing, f32(0.1))
        distance = facing * (surface - depth) + aside * depth
        cell = min(cells[i], surface * widest / lens[0])
        band = max(P[7] * cell, f32(BAND_ERRORS) * error * surface)
        behind = max(-distance, P[8] * (depth - surface)) / band
        weight = facing / ((error * surface / min(cells[i], band)) ** 2 + P[0] ** 2)
        if distance > band:
            weight *= P[1]
        elif behind > P[10]:
            weight *= max((f32(1) - behind) / (f32(1) - P[10]), P[2] / max(behind, f32(1)) ** 2)
        weight = weight if sure else weight * P[6] * 10
        sums[i, 0] += weight * min(max(distance / (P[9] * cells[i]), f32(-1)), f32(1))
        sums[i, 1] += weight
        if abs(distance) < f32(0.5) * band and abs(depth - surface) < f32(1.5) * band:
            sums[i, 2] += weight * sure
            sums[i, 3] += weight


@kernel
def _diffuse(sums: Float32, links: Int32, smoothness: Float32, sweeps: int) -> Floats:
    """The values that best fit both the votes and their linked neighbours, by Gauss-Seidel sweeps to and fro."""
    values = np.empty(len(sums), f32)
    for i in range(len(sums)):
        values[i] = sums[i, 0] / (sums[i, 1] + f32(1e-6))
    for sweep in range(sweeps):
        for turn in range(len(sums)):
            i = len(sums) - 1 - turn if sweep & 1 else turn
            vote, weight = sums[i, 0], sums[i, 1]
            if sweep % 8 and weight > 50 * smoothness[2]:  # these hardly move
                continue
            for k in range(6):
                if links[i, k] >= 0:
                    vote, weight = vote + smoothness[k] * values[links[i, k]], weight + smoothness[k]
            values[i] = vote / weight
    return values
