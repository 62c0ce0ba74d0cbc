"""Finds the scene's large planes, and lays on them the depth that cannot be told from them.

One photo may know a plain wall only to a few percent. All of them together know it well, so walls and floors come out
flat and whole. No pixel moves by more than its own likely error allows, so relief that was measured stays.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..camera.maps import UNKNOWN, DepthMap
from ..camera.view import resize
from ..core.arrays import Float32, Floats
from ..core.paged import PagedList
from ..core.threads import each

SAMPLES, TRIALS, MOST_PLANES = 12_000, 200, 12
SMALLEST = 0.025  # of the samples
ERRORS = 3.0  # a pixel lies on a plane within this many of its likely errors
GUESSWORK = 100.0  # and this many of their squares: a large error is itself a guess, and tends to be too small
FARTHEST = 0.12  # but no more than this share of its depth
MEASURED = 0.001  # depth with about this error needs no plane, which would only take its relief
ALIGNED = 0.85  # the cosine between their normals
_SHRINK = 4  # pixels are judged in squares of this side


def _samples(maps: Sequence[DepthMap]) -> tuple[Floats, Floats, Floats]:
    """Fairly sure points, their normals, and how far from a plane each may lie."""

    def of(m: DepthMap) -> tuple[Floats, Floats, Floats]:
        every = np.s_[:: (step := int(np.sqrt(m.depth.size * len(maps) / SAMPLES)) + 1), ::step]
        keep = m.trusted[every] & (m.error[every] < 0.02)
        rays, depth = m.view.rays()[every][keep], m.depth[every][keep]
        normals = cv2.blur(m.normal.astype(np.float32), (9, 9))[every][keep] / 127
        slack = ERRORS * np.minimum(m.error[every][keep], 0.01) * depth * np.abs((normals * rays).sum(1)).clip(0.3)
        return (rays * depth[:, None]) @ m.view.rotation + m.view.centre, normals @ m.view.rotation, slack

    points, normals, slack = (np.concatenate(column) for column in zip(*each(of, maps), strict=True))
    return points, normals, slack


def find_planes(points: Floats, normals: Floats, slack: Floats) -> Floats:
    """(n, 4) planes, largest first, as a unit normal and the offset that makes the product with (point, 1) zero."""
    rng, least, found = np.random.default_rng(0), max(30, SMALLEST * len(points)), list[Floats]()

    def on(planes: Floats, widen: float = 1) -> Floats:
        near = np.abs(planes[..., :3] @ points.T + planes[..., 3:]) < widen * slack
        return near & (planes[..., :3] @ normals.T > ALIGNED)

    def refitted(plane: Float32) -> Floats:
        for widen in (3, 2, 1, 1, 1):
            if (members := on(plane, widen)).sum() > 3:
                weights = 1 / (slack[members] + np.median(slack[members])) ** 2
                centre = np.average(points[members], 0, weights)
                normal = np.linalg.eigh(np.cov(points[members].T, aweights=weights))[1][:, 0]
                plane = np.append(normal, -normal @ centre) * np.sign(normal @ plane[:3])
        return plane

    while len(found) < MOST_PLANES and len(points) > least:
        seeds = rng.integers(len(points), size=TRIALS)
        directions = normals[seeds] / (np.linalg.norm(normals[seeds], axis=1, keepdims=True) + 1e-9)
        trials = np.column_stack([directions, -(directions * points[seeds]).sum(1)])
        best = max(map(refitted, trials[np.argsort(-on(trials, 2).sum(1))[:4]]), key=lambda plane: on(plane).sum())
        if on(best).sum() < least:
            break
        found.append(best)
        rest = ~on(best, 2)  # a wall's strays must not make a second wall just before it
        points, normals, slack = points[rest], normals[rest], slack[rest]
    return np.reshape(found, (-1, 4))


def _laid_on(m: DepthMap, planes: Floats) -> DepthMap:
    offsets = planes[:, :3] @ m.view.centre + planes[:, 3]
    normals = (planes[offsets > 0, :3] @ m.view.rotation.T).astype(np.float32)
    if not len(normals):
        return m
    slopes = normals / -offsets[offsets > 0, None].astype(np.float32)  # times a ray, the plane's inverse depth there
    small = m.view.resized(max(1, m.view.width // _SHRINK), max(1, m.view.height // _SHRINK))
    reach = np.minimum(m.error * (ERRORS + GUESSWORK * m.error), FARTHEST)
    inverse, near, normal = (
        resize(x, small.width, small.height) for x in (1 / m.depth, reach, m.normal / np.float32(127))
    )
    fits = (np.abs(small.rays() @ slopes.T / inverse[..., None] - 1) < near[..., None]) & (
        normal @ normals.T > ALIGNED - 4 * near[..., None]
    )
    # A plane also cuts through things that are not on it, in thin bands. Only broad regions count.
    broad = np.atleast_3d(cv2.GaussianBlur(fits.astype(np.float32), (0, 0), 0.02 * max(small.width, small.height)))
    size = m.view.width, m.view.height
    which = cv2.resize(broad.argmax(2).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    gap = np.einsum("yxk,yxk->yx", slopes[which], m.view.rays()) * m.depth - 1
    share = (cv2.resize(broad.max(2), size) * 4 - 1.6).clip(0, 1) * (3 - 2 * np.abs(gap) / reach).clip(0, 1)
    share *= (m.error / MEASURED - 0.5).clip(0, 1) * (m.error < UNKNOWN)
    return replace(
        m,
        depth=m.depth / (1 + share * gap),
        error=m.error * (1 - 0.4 * share),
        normal=(m.normal + share[..., None] * (normals[which] * 127 - m.normal)).round().astype(np.int8),
        trusted=m.trusted | ((share > 0.9) & ~m.background),
    )


def flatten(maps: Sequence[DepthMap]) -> Sequence[DepthMap]:
    planes = find_planes(*_samples(maps))
    return PagedList(each(lambda m: _laid_on(m, planes), maps))
