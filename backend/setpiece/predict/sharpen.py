"""Matches the photos again at their own resolution, starting from the network's depth.

The network's depth is whole but smooth: it rounds edges, and loses thin parts and steps. PatchMatch finds those, among
much noise. So its depth is taken only where other photos' own searches arrive at the same surface.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import cv2
import numpy as np

from ..camera.attention import coarseness_across
from ..camera.covisibility import Covisibility
from ..camera.maps import DepthMap, Plate
from ..camera.matchable import Matchable, read_matchable
from ..core.arrays import Bools, Float32
from ..core.kernels import f32
from ..core.paged import PagedList
from ..core.simd import WIDTH
from ..core.threads import each
from ..events import Advance
from .neighbours import NARROW, most_useful
from .patches import Patches, compare, merged, offer
from .patchmatch import Sources, Tile, search, warp

TILES = 6  # along each side of a map; each has partners of its own
WIDE = 35  # degrees between sight lines at which a partner is worth half
OFFERERS = 10  # the partners whose confirmed planes a map tries
_PROBES = 4  # along each side of a tile
_ROUNDS = 2  # of searching and comparing

Partners = list[tuple[int, ...]]  # for each tile, row by row: indices into the maps


@dataclass(frozen=True)
class Pass:
    shrink: int  # a cell's side, in the map's pixels
    spacing: int  # between a window's taps, in the photo's pixels
    sweeps: int  # in each round
    share: float  # of each map that is searched
    doubts: bool  # what it cannot confirm


PASSES = Pass(2, 2, 2, 0.45, True), Pass(1, 1, 1, 0.12, False)


def _partners(maps: Sequence[DepthMap], covisibility: Covisibility, index: int) -> Partners:
    """The other maps that really see what each tile does, at the best angles."""
    own, side = maps[index], TILES * _PROBES
    probes = own.view.resized(side, side).lift(
        cv2.resize(own.depth, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
    )
    probes = probes.reshape(TILES, _PROBES, TILES, _PROBES, 3).swapaxes(1, 2).reshape(-1, 3)
    if not (others := covisibility.nearby(index, probes)):
        return [()] * TILES**2
    shown, turns, coarser = (part[others] for part in covisibility.against(index, probes))
    radians = np.linalg.norm(turns, axis=2)
    worth = shown * np.minimum(np.degrees(radians) / NARROW, 1) / (1 + (np.degrees(radians) / WIDE) ** 4)
    worth *= np.minimum(1, 1.5 / coarser) ** 2
    for line, other in zip(worth, map(maps.__getitem__, others), strict=True):
        pixels, depths = other.view.project(probes)
        columns, rows = pixels.clip(0, [other.view.width - 1, other.view.height - 1]).astype(int).T
        line[depths > 1.05 * other.depth[rows, columns]] *= 0.2  # hidden, unless one of the two depths is wrong
    tiles = zip(np.split(worth, TILES**2, 1), np.split(turns / (radians[..., None] + 1e-12), TILES**2, 1), strict=True)
    return [tuple(others[chosen] for chosen in most_useful(*tile, WIDTH, 0.001)) for tile in tiles]


def _wanted(m: DepthMap, coarseness: Float32, share: float) -> Bools:
    """The pixels that gain most from a search: on the subject, where its depth bends or is unsure."""
    bend = np.abs(cv2.Laplacian(cv2.blur(1 / m.depth, (3, 3)), -1)) * m.depth
    need = cv2.blur(np.minimum((bend + f32(0.1) * m.error) * f32(m.view.focal), 1) * ~m.background, (7, 7))
    need /= cv2.resize(coarseness, need.shape[::-1]) ** 2
    return need >= max(np.quantile(need[::4, ::4], 1 - share), 1e-6)


def _tiles(grid: Patches) -> list[Tile]:
    ys, xs = (np.linspace(0, side, TILES + 1).astype(int).tolist() for side in grid.scores.shape)
    return [(x, y, right - x, bottom - y) for y, bottom in pairwise(ys) for x, right in pairwise(xs)]


@dataclass(frozen=True)
class _Matcher:
    photos: Sequence[Matchable]
    partners: Sequence[Partners]

    def searched(self, grids: Sequence[Patches], spacing: int, turns: range, index: int) -> Patches:
        own, photo, uses = grids[index], self.photos[index], Counter(chain(*self.partners[index]))
        photos = {other: self.photos[other] for other in uses}  # held here while the kernel reads their memory
        warps = {other: warp(photo.view, photos[other].view) for other in uses}
        tiles = [
            (tile, Sources.of([photos[other] for other in others], [warps[other] for other in others]))
            for tile, others in zip(_tiles(own), self.partners[index], strict=True)
            if others
        ]
        planes, scores, offers = own.planes.copy(), own.scores.copy(), np.zeros_like(own.planes)
        for other, _ in uses.most_common(OFFERERS if turns.start else 0):
            offer(grids[other], own, offers)
        for turn in turns:
            for tile, sources in tiles[:: -1 if turn & 1 else 1]:
                search(photo.colours, photo.detail, own.zoom[2], sources, planes, offers, scores, tile, spacing, turn)
            offers.fill(0)
        return own._replace(planes=planes, scores=scores)

    def compared(self, grids: Sequence[Patches], index: int) -> Patches:
        own = grids[index]._replace(tally=np.zeros_like(grids[index].tally))
        theirs = {other: grids[other] for other in {*chain(*self.partners[index])}}
        for tile, others in zip(_tiles(own), self.partners[index], strict=True):
            for other in others:
                compare(own, theirs[other], tile)
        return own

    def improved(self, maps: Sequence[DepthMap], coarseness: Float32, how: Pass) -> Sequence[DepthMap]:
        every, photos = range(len(maps)), self.photos
        wanted = PagedList(each(lambda i: _wanted(maps[i], coarseness[i], how.share), every))
        grids = PagedList(each(lambda i: Patches.of(maps[i], photos[i].view, how.shrink, ~wanted[i]), every))
        for first in range(0, _ROUNDS * how.sweeps, how.sweeps):
            grids = PagedList(each(partial(self.searched, grids, how.spacing, range(first, first + how.sweeps)), every))
            grids = PagedList(each(partial(self.compared, grids), every))
        return PagedList(each(lambda i: merged(maps[i], grids[i], photos[i].colours, wanted[i] & how.doubts), every))


def sharpen(maps: Sequence[DepthMap], plates: Sequence[Plate], pixels: int, advance: Advance) -> Sequence[DepthMap]:
    """With the plates at about so many pixels."""
    partners = list(each(partial(_partners, maps, Covisibility([m.view for m in maps])), range(len(maps))))
    matcher, coarseness = (
        _Matcher(read_matchable([plates[m.plate] for m in maps], pixels), partners),
        coarseness_across(maps),
    )
    for done, how in enumerate(PASSES, 1):
        maps = matcher.improved(maps, coarseness, how)
        advance(done / len(PASSES))
    return maps
