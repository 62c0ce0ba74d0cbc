"""Matches the photos again at their own resolution, starting from the network's depth.

The network's depth is whole but smooth: it rounds edges, and loses thin parts and steps. PatchMatch finds those, among
much noise. So its depth is taken only where other photos' own searches arrive at the same surface.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..camera.covisibility import Covisibility
from ..camera.maps import UNKNOWN, DepthMap, Plate
from ..camera.view import View
from ..core.gather import fine_detail
from ..core.kernels import f32, inline, kernel, project
from ..core.paged import PagedList
from ..core.threads import each
from ..core.values import Array
from ..core.vectors import Vector, cross, dot, plus, row
from ..events import Advance
from . import patchmatch
from .agreement import witnesses
from .patchmatch import Sources, search

Q = dict(rounds=2, sweeps=2, tol=0.5, lo=0.6, err=0.5, net=1.0, grid=4, offer=0.5, mul=1.5, slack=3, alone=3, smooth=0, floor=1.5)
EVALS = []


@dataclass(frozen=True)
class _Patches:
    """A grid of planes over a photo."""

    view: View  # at the grid's size
    zoom: Array  # (2,) matched pixels to a cell's width and height
    planes: Array  # (h, w, 3) float32, as patchmatch.py has them
    scores: Array  # (h, w) float32

    def oriented(self) -> tuple[Array, Array]:
        """World points and unit normals, (h, w, 3) each."""
        normals = _normals(self.view, self.planes, self.zoom)
        return self.view.lift(1 / self.planes[..., 0]), cv2.transform(normals, self.view.rotation.T)


def _normals(view: View, planes: Array, zoom: Array) -> Array:
    """In camera axes, towards the camera."""
    rays, (fx, fy) = view.rays(), (view.lens[:2] * zoom).tolist()
    across, down = planes[..., 1] * fx, planes[..., 2] * fy
    normals = np.dstack([across, down, planes[..., 0] - across * rays[..., 0] - down * rays[..., 1]])
    return normals / -np.sqrt(np.einsum("yxk,yxk->yx", normals, normals))[..., None]


def _start(m: DepthMap, matched: View) -> _Patches:
    view = m.view.within(m.depth.size / Q["grid"])
    size = view.width, view.height
    inverse, normal = 1 / cv2.resize(m.depth, size), cv2.resize(m.normal.astype(f32), size)
    slopes = normal[..., :2] * (inverse / np.minimum(np.einsum("yxk,yxk->yx", normal, view.rays()), -20))[..., None]
    ignored = cv2.resize((m.error >= UNKNOWN).view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    planes = np.dstack([inverse, slopes / matched.lens[:2].astype(f32)])
    return _Patches(view, matched.lens[:2] / view.lens[:2], planes, np.where(ignored, f32(np.nan), f32(-1)))


@inline
def _at(grid: Array, y: int, x: int) -> Vector:
    return grid[y, x, 0], grid[y, x, 1], grid[y, x, 2]


@kernel
def _compare(
    points: Array, normals: Array, scores: Array, centre: Array, their_points: Array, their_normals: Array,
    their_scores: Array, their_centre: Array, projection: Array, tolerance: float, tally: Array,
) -> None:  # fmt: skip
    """Add to `tally` (h, w, 2) how well another grid agrees, from 0 to 1, and that times the parallax squared."""
    for y in range(scores.shape[0]):
        for x in range(scores.shape[1]):
            point = _at(points, y, x)
            column, line, depth = project(projection, point[0], point[1], point[2])
            if not (depth > 0 and 0 <= column < their_scores.shape[1] and 0 <= line < their_scores.shape[0]):
                continue
            if not (scores[y, x] > 0.2 and their_scores[int(line), int(column)] > 0.2):
                continue
            normal, theirs = _at(normals, y, x), _at(their_normals, int(line), int(column))
            sight, their_sight = plus(point, -1.0, row(centre, 0)), plus(point, -1.0, row(their_centre, 0))
            turn, far = cross(sight, their_sight), dot(sight, sight)
            parallax = dot(turn, turn) / (far * dot(their_sight, their_sight))
            gap = plus(_at(their_points, int(line), int(column)), -1.0, point)
            miss = (dot(gap, normal) ** 2 + 0.02 * dot(gap, gap)) * min(max(parallax, 0.003), 0.25) / (far * tolerance**2)
            agrees = max(1 - miss / 4, 0.0) ** 2 * max(dot(normal, theirs), 0.0) ** 2
            tally[y, x, 0] += agrees
            tally[y, x, 1] += agrees * parallax


@kernel
def _pooled(planes: Array, zoom: Array, tally: Array, slack: float, alone: float) -> tuple[Array, Array]:
    """Each cell's plane and tally, averaged with those of its neighbours that lie on it. Specks are left with little."""
    height, width, _ = planes.shape
    smooth, pooled = planes.copy(), np.zeros_like(tally)
    for y in range(height):
        for x in range(width):
            own, count, mass, mean = _at(planes, y, x), f32(alone), 1e-3, plus((0.0, 0.0, 0.0), 1e-3, _at(planes, y, x))
            for r in range(max(y - 1, 0), min(y + 2, height)):
                for c in range(max(x - 1, 0), min(x + 2, width)):
                    other = _at(planes, r, c)
                    theirs = other[0] + other[1] * (x - c) * zoom[0] + other[2] * (y - r) * zoom[1]
                    if abs(theirs - own[0]) < slack * own[0]:
                        mean, mass = plus(mean, tally[r, c, 0], (theirs, other[1], other[2])), mass + tally[r, c, 0]
                        pooled[y, x, 0] += tally[r, c, 0]
                        pooled[y, x, 1] += tally[r, c, 1]
                        count += 1
            pooled[y, x, 0] /= count
            pooled[y, x, 1] /= count
            smooth[y, x, 0], smooth[y, x, 1], smooth[y, x, 2] = mean[0] / mass, mean[1] / mass, mean[2] / mass
    return smooth, pooled


@kernel
def _offer(points: Array, normals: Array, support: Array, pose: Array, lens: Array, zoom: Array, offers: Array, least: float) -> None:
    """Put another grid's confirmed planes into `offers` (h, w, 3), where they are the nearest so far."""
    for y in range(support.shape[0]):
        for x in range(support.shape[1]):
            if support[y, x] < least:
                continue
            (a, b, c), normal = _at(points, y, x), _at(normals, y, x)
            across, down, depth = project(pose, a, b, c)
            column, line = across * lens[0] + lens[2], down * lens[1] + lens[3]
            if not (depth > 0 and 0 <= column < offers.shape[1] and 0 <= line < offers.shape[0]):
                continue
            nx, ny = dot(row(pose, 0), normal), dot(row(pose, 1), normal)
            facing = nx * across + ny * down + dot(row(pose, 2), normal)
            r, c = int(line), int(column)
            if facing < -0.15 and offers[r, c, 0] * depth < 1:
                sx, sy = nx / (facing * depth * lens[0]), ny / (facing * depth * lens[1])
                offers[r, c, 0] = 1 / depth + sx * (c + 0.5 - column) + sy * (r + 0.5 - line)
                offers[r, c, 1], offers[r, c, 2] = sx / zoom[0], sy / zoom[1]


@kernel
def _enlarge(planes: Array, errors: Array, zoom: Array, colours: Array, large: Array, large_errors: Array) -> None:
    """Each pixel of `large` follows whichever of its four cells is nearest in place and colour, and those like it."""
    height, width = large_errors.shape
    shrink_x, shrink_y = errors.shape[1] / width, errors.shape[0] / height
    found = np.empty((4, 5), f32)
    for y in range(height):
        for x in range(width):
            u, v, best = (x + 0.5) * shrink_x - 0.5, (y + 0.5) * shrink_y - 0.5, 0
            own = colours[int((v + 0.5) * zoom[1]), int((u + 0.5) * zoom[0])]
            for k in range(4):
                c, r = min(int(u) + (k & 1), errors.shape[1] - 1), min(int(v) + (k >> 1), errors.shape[0] - 1)
                theirs, unlike = colours[int((r + 0.5) * zoom[1]), int((c + 0.5) * zoom[0])], 20.0
                for channel in range(3):
                    unlike += abs(f32(own[channel]) - f32(theirs[channel]))
                found[k, 0] = planes[r, c, 0] + planes[r, c, 1] * (u - c) * zoom[0] + planes[r, c, 2] * (v - r) * zoom[1]
                found[k, 1], found[k, 2], found[k, 3] = planes[r, c, 1], planes[r, c, 2], errors[r, c]
                found[k, 4] = (1.1 - abs(u - c)) * (1.1 - abs(v - r)) / unlike
                best = k if found[k, 4] > found[best, 4] else best
            mass = inverse = across = down = 0.0
            for k in range(4):
                if found[k, 3] < UNKNOWN and abs(found[k, 0] / found[best, 0] - 1) < 8 * found[best, 3]:
                    mass, inverse = mass + found[k, 4], inverse + found[k, 4] * found[k, 0]
                    across, down = across + found[k, 4] * found[k, 1], down + found[k, 4] * found[k, 2]
            if found[best, 3] < UNKNOWN and inverse > 0:
                large[y, x, 0], large[y, x, 1], large[y, x, 2] = inverse / mass, across / mass, down / mass
                large_errors[y, x] = found[best, 3]


def _merged(m: DepthMap, patches: _Patches, tally: Array, colours: Array, enough: float) -> DepthMap:
    focal = patches.view.focal * float(patches.zoom.mean())
    if Q["slack"]:
        smooth, tally = _pooled(patches.planes, patches.zoom, tally, Q["slack"] / focal, Q["alone"])
        patches = replace(patches, planes=smooth) if Q["smooth"] else patches
    errors = Q["err"] / (focal * np.sqrt(tally[..., 1] * tally[..., 0] + 1e-12))
    errors = np.where(tally[..., 0] > enough, errors, UNKNOWN).astype(f32)
    planes, error = np.ones((*m.depth.shape, 3), f32), np.full_like(m.depth, UNKNOWN)
    _enlarge(patches.planes, errors, patches.zoom, colours, planes, error)
    depth, normal = 1 / planes[..., 0], _normals(m.view, planes, focal / m.view.lens[:2])
    found = (error < 0.02) & (m.error < UNKNOWN)
    differs = found & (np.abs(depth / m.depth - 1) > Q["net"] * error)
    facing = -np.einsum("yxk,yxk->yx", normal, m.view.rays())
    return replace(
        m,
        depth=np.where(differs, depth, m.depth),
        error=np.where(found, np.where(differs, error, np.minimum(error, m.error)), np.where(m.error < UNKNOWN, m.error * Q["mul"] + Q["floor"] / focal, m.error)),
        opacity=np.where(found, np.maximum(m.opacity, 200), m.opacity),
        normal=np.where(differs[..., None], (normal * 127).round().astype(np.int8), m.normal),
        stretch=np.where(differs, (32 / facing.clip(0.25, 1)).astype(np.uint8), m.stretch),
        background=m.background & ~found,
        trusted=m.trusted | found,
    )


def sharpen(
    maps: Sequence[DepthMap], plates: Sequence[Plate], partners: Mapping[int, Sequence[int]], pixels: int, advance: Advance
) -> Sequence[DepthMap]:  # fmt: skip
    """`partners` are the plates to match each plate with, at about so many pixels."""
    views, covisibility = [plate.view.within(pixels) for plate in plates], Covisibility([m.view for m in maps])
    needed = sorted({index for plate, others in partners.items() for index in (plate, *others)})

    def read(index: int) -> tuple[Array, Array]:
        colours = plates[index].read(views[index]).pixels
        return colours, fine_detail(colours)

    pictures = PagedList(each(read, needed))
    grids = PagedList(each(lambda m: _start(m, views[m.plate]), maps))
    others = list(each(lambda i: witnesses(i, covisibility, grids[i].view.lift(1 / grids[i].planes[..., 0]))[:8], range(len(maps))))
    oriented: Sequence[tuple[Array, Array]] = ()
    tallies: Sequence[Array] = ()

    def searched(index: int) -> _Patches:
        plate, own = maps[index].plate, grids[index]
        details = [pictures[needed.index(other)][1] for other in partners[plate]]
        sources = Sources.of(views[plate], [views[other] for other in partners[plate]], details)
        planes, scores, offers = own.planes.copy(), own.scores.copy(), np.zeros_like(own.planes)
        for other in others[index] if tallies else ():
            _offer(*oriented[other], tallies[other][..., 0], own.view.world_to_camera, own.view.lens, own.zoom, offers, Q["offer"])
        for turn in range(done * Q["sweeps"], (done + 1) * Q["sweeps"]):
            EVALS.append(search(*pictures[needed.index(plate)], views[plate].focal, sources, planes, offers, scores, turn, patchmatch.P))
            offers.fill(0)
        return replace(own, planes=planes, scores=scores)

    def compared(index: int) -> Array:
        own, tally = grids[index], np.zeros((*grids[index].scores.shape, 2), f32)
        for other in others[index]:
            theirs = *oriented[other], grids[other].scores, covisibility.centres[other, None], grids[other].view.projection
            _compare(*oriented[index], own.scores, covisibility.centres[index, None], *theirs, Q["tol"] / views[maps[index].plate].focal, tally)
        return tally

    for done in range(Q["rounds"]):
        grids = PagedList(each(searched, range(len(maps))))
        oriented = PagedList(each(_Patches.oriented, grids))
        tallies = PagedList(each(compared, range(len(maps))))
        advance((done + 1) / Q["rounds"])

    def merged(index: int) -> DepthMap:
        colours = pictures[needed.index(maps[index].plate)][0]
        return _merged(maps[index], grids[index], tallies[index], colours, min(Q["lo"], 0.3 * len(others[index])))

    global AGAIN
    AGAIN = lambda: PagedList(each(merged, range(len(maps))))
    return PagedList(each(merged, range(len(maps))))
