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
from ..core.arrays import Bools, Float32, Floats, Int8, Int32
from ..core.kernels import f32, kernel, project
from ..core.threads import spread

CELL_ERRORS = 1.5  # cells are no finer than this many errors, which keeps unsure walls smooth
RELIEF = 0.5  # pixels off the mean of the depth around, below which a surface is flat
FLAT_CELLS = 2.0  # how many times larger the cells are there, at least
UNTRUSTED_ERROR = 0.01  # is added to the error of depth that is not trusted
HOPELESS = 0.06  # untrusted depth with a larger error calls for no cells

BAND_CELLS, BAND_ERRORS = 2.0, 3.0  # a depth speaks for this many cells around it, or this many of its errors
WIDEST_CELL = 5  # times the finest, as far as the band goes
FINEST_ERROR = 0.25  # of a cell: a smaller error adds little weight
# What is left of a vote's weight. Far behind its depth, a line of sight says only that most such places are inside.
FREE_SPACE, UNTRUSTED, HIDDEN = 0.6, 0.06, 0.001
BACKGROUND = 0.05  # its weight. It is low, since the mask can take in part of an object
SMOOTHNESS, SWEEPS = 0.05, 30  # the weight of each linked corner, and the rounds in which it spreads


class Support(NamedTuple):
    measured: Float32  # the share of the vote that trusted depth gives to a surface at the point
    guessed: Float32  # the share that any depth does


@dataclass(frozen=True)
class Field:
    maps: Sequence[DepthMap]
    cell_pixels: float  # the cells' size where the subject bends, in the maps' pixels
    coarseness: Float32  # (maps, GRID, GRID) across each map

    @staticmethod
    def of(maps: Sequence[DepthMap], cell_pixels: float, even: bool) -> Field:
        """Unless `even`, cells are larger around the subject."""
        return Field(maps, cell_pixels, np.ones((len(maps), GRID, GRID), f32) if even else coarseness_across(maps))

    def samples(self, index: int) -> tuple[Floats, Floats]:
        """Points of one map that call for cells, and those cells' sizes."""
        m, step = self.maps[index], max(1, round(self.cell_pixels))
        every = np.s_[::step, ::step]
        error = np.where(m.trusted[every], m.error[every], m.error[every] + f32(UNTRUSTED_ERROR))
        keep = ~m.background[every] & (m.trusted[every] | (error < HOPELESS))
        facing = np.abs(m.normal[..., 2]).clip(30) * f32(m.view.focal / 127)
        relief = cv2.blur(np.abs(cv2.blur(1 / m.depth, (7, 7)) * m.depth - 1) * facing, (3, 3))[every]
        coarse = cv2.resize(self.coarseness[index], error.shape[::-1])
        pixels = self.cell_pixels * np.where(relief > RELIEF, np.sqrt(coarse), np.maximum(FLAT_CELLS, 1.5 * coarse))
        sizes = m.depth[every] * np.maximum(pixels / m.view.focal, CELL_ERRORS * error)
        return m.view.lift(m.depth)[every][keep], sizes[keep]

    def _votes(self, points: Floats, cells: Floats) -> Float32:
        points, cells = np.ascontiguousarray(points, f32), np.ascontiguousarray(cells, f32)
        sums, widest = np.zeros((len(points), 4), f32), f32(WIDEST_CELL * self.cell_pixels)
        for m in self.maps:
            camera = m.view.projection.astype(f32), m.view.lens.astype(f32)
            pixels = m.depth, m.error, m.normal, m.trusted, m.background
            spread(_vote, len(points), points, cells, *camera, *pixels, widest, sums)
        return sums

    def solve(self, points: Floats, cells: Floats, links: Int32) -> Float32:
        """From -1 inside to 1 outside, at the corners of a grid; near the surface, the distance in cells."""
        return _diffuse(self._votes(points, cells), links)

    def support(self, points: Floats, cells: Floats) -> Support:
        sums = self._votes(points, cells)
        return Support(*(sums[:, 2:] / (sums[:, 1:2] + f32(1e-30))).T)


@kernel
def _vote(
    start: int, stop: int, points: Floats, cells: Floats, projection: Float32, lens: Float32,
    depths: Float32, errors: Float32, normals: Int8, trusted: Bools, background: Bools, widest: float, sums: Float32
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
            sums[i, 0] += f32(BACKGROUND)
            sums[i, 1] += f32(BACKGROUND)
            continue
        if error >= UNKNOWN:
            continue
        error = error if sure else error + f32(UNTRUSTED_ERROR)
        # The distance to the pixel's own plane, which is exact on a slope where the nearest pixel's depth is not.
        nx, ny, nz = f32(normals[y, x, 0]) / lens[0], f32(normals[y, x, 1]) / lens[1], f32(normals[y, x, 2])
        facing = (nx * (f32(x) + f32(0.5) - lens[2]) + ny * (f32(y) + f32(0.5) - lens[3]) + nz) * f32(-1 / 127)
        aside = (nx * (column - f32(x) - f32(0.5)) + ny * (row - f32(y) - f32(0.5))) * f32(1 / 127)
        facing = max(facing, f32(0.1))
        distance = facing * (surface - depth) + aside * depth
        cell = min(cells[i], surface * widest / lens[0])
        band = max(f32(BAND_CELLS) * cell, f32(BAND_ERRORS) * error * surface)
        behind = max(-distance, f32(0.8) * (depth - surface)) / band  # a glancing line would fatten edges
        weight = facing / ((error * surface / min(cells[i], band)) ** 2 + f32(FINEST_ERROR**2))
        if distance > band:
            weight *= f32(FREE_SPACE)
        elif behind > f32(0.5):
            weight *= max(f32(2) - f32(2) * behind, f32(HIDDEN) / max(behind, f32(1)) ** 2)
        weight = weight if sure else weight * f32(UNTRUSTED)
        sums[i, 0] += weight * min(max(distance / cells[i], f32(-1)), f32(1))
        sums[i, 1] += weight
        if abs(distance) < f32(0.5) * band and abs(depth - surface) < f32(1.5) * band:
            sums[i, 2] += weight * sure
            sums[i, 3] += weight


@kernel
def _diffuse(sums: Float32, links: Int32) -> Floats:
    """The values that best fit both the votes and their linked neighbours, by Gauss-Seidel sweeps to and fro."""
    values = np.empty(len(sums), f32)
    for i in range(len(sums)):
        values[i] = sums[i, 0] / (sums[i, 1] + f32(1e-6))
    for sweep in range(SWEEPS):
        for turn in range(len(sums)):
            i = len(sums) - 1 - turn if sweep & 1 else turn
            vote, weight = sums[i, 0], sums[i, 1]
            if sweep % 8 and weight > 50 * SMOOTHNESS:  # these hardly move
                continue
            for k in range(6):
                if links[i, k] >= 0:
                    vote, weight = vote + f32(SMOOTHNESS) * values[links[i, k]], weight + f32(SMOOTHNESS)
            values[i] = vote / weight
    return values
