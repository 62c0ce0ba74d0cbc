"""Looks for one photo's spots in another, each drawn as the cameras and the depth say that it should look there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from ...core.arrays import Float32, Float64, Int64
from ..bundle.observations import Table
from .cameras import DepthCameras
from .correlation import correlate
from .layers import RADIUS, SIDE, Layer

_MOST_STRETCH, _MOST_GROWTH = 4.0, 1.7  # along one axis, and overall; what grows more is looked for the other way
_STRONG = 6.0  # 8-bit levels of contrast. Fainter patches are found wherever they are sought, and hold a wrong camera
_CORRELATION = 0.75
_STRAYING = 0.1  # the correlation that it costs to go to the rim of the search
_CORNER = 0.1  # the least ratio of a patch's two curvatures; under it the patch is an edge, and can slide
_FINEST = 0.15  # layer pixels: the error that remains however well a patch fits
_MISMATCH = 0.15  # the share of a mismatch that acts like a shift
_ASKEW = 0.03  # radians by which one patch's edge misses the line's direction
_LINE_REACH, _IN_LINE, _ROUGHEST = 80, 4, 0.4  # a line's half length, its fewest matches, and their scatter about it
_EDGY = 0.5  # a match that is this much looser along the line than across it is no corner
_GRID = np.dstack(np.meshgrid(*[np.arange(-RADIUS - 1, RADIUS + 2.0)] * 2))  # with a rim, for gradients
_STEPS = np.array([[0.0, 0.0], [1, 0], [0, 1]])


@dataclass(frozen=True)
class Patches(Table):
    """Spots of a source photo, as a target photo should show them. Places are in the target layer's pixels."""

    spots: Int64  # (n,) indices into the source layer's
    expected: Float64  # (n, 2)
    parallax: Float64  # (n, 2) how the place changes with the logarithm of the depth
    templates: Float32  # (n, SIDE + 2, SIDE + 2, 3)

    def scores(self, target: Layer, places: Float64, reach: int) -> Float32:
        templates = np.ascontiguousarray(self.templates[:, 1:-1, 1:-1])
        return correlate(target.pixels, target.contrast, templates, np.floor(places).astype(np.int64), reach)


@dataclass(frozen=True)
class Links(Table):
    """Points of a source photo, and where a target photo sees them, in working pixels."""

    names: Int64  # (n,) equal for one point of one source
    here: Float64  # (n, 2)
    here_surface: Float64  # (n, 3) as `DepthCameras.surface`; NaN says nothing
    there: Float64
    there_surface: Float64
    roots: Float64  # (n, 2, 2) times a miss in the target, that miss in expected errors. An edge's first row is zero

    @staticmethod
    def joined(parts: Sequence[Links]) -> Links:
        parts = [
            Links(np.zeros(0, int), *(np.zeros((0, *shape)) for shape in ((2,), (3,), (2,), (3,), (2, 2)))),
            *parts,
        ]
        return Links(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Links)))


def draw_patches(
    recon: DepthCameras,
    source: int,
    target: int,
    layers: Sequence[Layer],
    level: int,
    onto: Layer,
    slack: float,
    margin: int,
) -> Patches:
    """The spots of `layers[level]` that are at most `slack` behind the target's surface and `margin` off its frame."""
    layer = layers[level]
    xy, surface = layer.spots[:, None] + _STEPS, layer.surface
    points = recon.lift(source, xy, surface[:, :1] + surface[:, 1:] @ _STEPS.T)
    places, levels = recon.project(target, points)
    behind = recon.behind(target, places[:, 0], levels[:, 0])
    places *= onto.zoom
    warps = (places[:, 1:] - places[:, :1]).swapaxes(1, 2) / layer.zoom
    area = warps[:, 0, 0] * warps[:, 1, 1] - warps[:, 0, 1] * warps[:, 1, 0]
    framed = ((places[:, 0] > -margin) & (places[:, 0] < np.add(onto.contrast.shape[::-1], margin))).all(axis=1)
    even = (warps**2).sum(axis=(1, 2)) < (_MOST_STRETCH + 1 / _MOST_STRETCH) * area
    spots = np.flatnonzero(framed & ~(behind > slack) & even & (area < _MOST_GROWTH**2) & (area > _MOST_STRETCH**-2))
    taps = _GRID.reshape(-1, 2) @ np.linalg.inv(warps[spots]).swapaxes(1, 2) / layer.zoom + xy[spots, :1]
    inside = ((taps > 0) & (taps < recon.sizes[source])).all(axis=(1, 2))
    spots, taps = spots[inside], taps[inside]
    templates = _sample(layer, taps * layer.zoom)
    if level + 1 < len(layers) and (shrunk := area[spots] < 0.35).any():
        templates[shrunk] = _sample(layers[level + 1], taps[shrunk] * layers[level + 1].zoom)
    contrast = _standardise(templates)
    nearer = recon.project(target, recon.lift(source, xy[spots, 0], surface[spots, 0] + 0.01))[0] * onto.zoom
    patches = Patches(spots, places[spots, 0], np.nan_to_num(nearer - places[spots, 0]) * 100, templates)
    return patches.rows((contrast > _STRONG) & ~np.isnan(behind[spots]))


def find(patches: Patches, target: Layer, places: Float64, reach: int) -> tuple[Int64, Float64, Float64]:
    """Which patches are found within `reach` of `places`, where in working pixels, and their `Links.roots`."""
    scores = patches.scores(target, places, reach)
    shifts = np.dstack(np.meshgrid(*[np.arange(-reach, reach + 1)] * 2)).reshape(-1, 2)
    scores = scores.reshape(len(places), len(shifts))
    best = (scores - _STRAYING * (shifts**2).sum(axis=1) / reach**2).argmax(axis=1)
    found = np.flatnonzero(scores[np.arange(len(best)), best] > _CORRELATION - 0.1)
    start, templates = np.floor(places[found]) + 0.5 + shifts[best[found]], patches.templates[found]
    values, slopes = _inner(templates), _slopes(templates)
    slopes -= (slopes @ values[..., None]) * values[:, None] / SIDE**2  # a change of gain is no shift
    curvatures, axes = np.linalg.eigh(slopes @ slopes.swapaxes(1, 2) / SIDE**2)
    firm = (curvatures > _CORNER * curvatures[:, 1:]) & (curvatures > 1e-3)
    steps = axes @ (axes.swapaxes(1, 2) * (firm / (curvatures + 1e-6))[..., None]) @ slopes / SIDE**2
    places = start
    for _ in range(3):  # Lucas-Kanade
        seen = _sample(target, places[:, None] + _GRID.reshape(-1, 2))
        _standardise(seen)
        flat = _inner(seen)
        places = places - (steps @ flat[..., None])[..., 0].clip(-1, 1)
    mismatch = 1 - np.einsum("nk,nk->n", flat, values) / SIDE**2
    firm[:, 0] &= curvatures[:, 0] > 0.5 * mismatch  # noise too has a curvature
    errors = np.sqrt(_FINEST**2 + _MISMATCH * mismatch.clip(0)[:, None] / (curvatures.clip(0) + 1e-6))
    roots = axes.swapaxes(1, 2) * (firm / errors)[..., None] * target.zoom
    good = (mismatch < 1 - _CORRELATION) & (np.abs(places - start).max(axis=1) < 1.5) & firm[:, 1]
    return found[good], places[good] / target.zoom, _straightened(places[good], roots[good], axes[good, :, 1])


def _straightened(places: Float64, roots: Float64, normals: Float32) -> Float64:
    """Matches along one line take its direction. Each one's own is a degree off, and together they could not slide."""
    strengths = np.linalg.norm(roots, axis=2)
    edges = np.flatnonzero(strengths[:, 0] < _EDGY * strengths[:, 1])
    own, other = np.nonzero(np.abs(normals[edges] @ normals[edges].T) > np.cos(4 * _ASKEW))
    offsets = places[edges[other]] - places[edges[own]]
    distances, aside = np.linalg.norm(offsets, axis=1), np.abs((offsets * normals[edges[own]]).sum(axis=1))
    own, (x, y) = own[along := (aside < 0.5 + _ASKEW * distances) & (distances < _LINE_REACH)], offsets[along].T
    counts = np.bincount(own, minlength=len(edges))
    mx, my, xx, xy, yy = (np.bincount(own, one, len(edges)) / counts.clip(1) for one in (x, y, x * x, x * y, y * y))
    spreads, axes = np.linalg.eigh(np.array([[xx - mx * mx, xy - mx * my], [xy - mx * my, yy - my * my]]).T)
    lined, roots = (counts >= _IN_LINE) & (spreads[:, 0] < _ROUGHEST**2), roots.copy()
    roots[edges[lined], 0], roots[edges[lined], 1] = 0, axes[lined, :, 0] * strengths[edges[lined], 1:]
    return roots


def _sample(layer: Layer, places: Float64) -> Float32:
    """(n, SIDE + 2, SIDE + 2, 3) from (n, (SIDE + 2)², 2) places."""
    if not len(places):
        return np.zeros((0, *_GRID.shape[:2], 3), np.float32)
    taps = (places - 0.5).astype(np.float32)
    values = cv2.remap(layer.pixels, taps, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(-1, *_GRID.shape[:2], 3)


def _inner(patches: Float32) -> Float32:
    return patches[:, 1:-1, 1:-1].reshape(len(patches), 3 * SIDE**2)


def _means(flat: Float32) -> Float32:
    """(..., 3) of each colour, for (..., 3 SIDE²) values."""
    return flat @ np.tile(np.eye(3, dtype=np.float32) / SIDE**2, (SIDE**2, 1))


def _standardise(patches: Float32) -> Float32:
    """To what `correlate` takes, in place. Returns the contrast that they had."""
    rows = patches.reshape(len(patches), 3 * (SIDE + 2) ** 2)
    rows -= np.tile(_means(_inner(patches)), (SIDE + 2) ** 2)
    flat = _inner(patches)
    contrast = np.sqrt(np.einsum("nk,nk->n", flat, flat)) / SIDE + 1e-3
    rows /= contrast[:, None]
    return contrast


def _slopes(templates: Float32) -> Float32:
    """(n, 2, 3 SIDE²) gradients, less their means."""
    across, down = templates[:, 1:-1, 2:] - templates[:, 1:-1, :-2], templates[:, 2:, 1:-1] - templates[:, :-2, 1:-1]
    slopes = np.stack([across, down], axis=1).reshape(len(templates), 2, 3 * SIDE**2) / 2
    return slopes - np.tile(_means(slopes), SIDE**2)
