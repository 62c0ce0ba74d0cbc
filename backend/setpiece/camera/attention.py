"""Tells the subject, which many photos hold near their middle, from the surroundings that they only take in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import minimum_filter

from ..core.arrays import Float32, Floats
from .maps import DepthMap
from .view import View, resize

COARSEST = 2.8
GRID = 32
_VIEWS = 60  # are enough to tell


def coarseness(points: Floats, views: Sequence[View]) -> Float32:
    """For each of the points (n, 3), how many times coarser than the subject it may be, from 1 to COARSEST."""
    looks = np.full(len(points), 1e-6)
    for view in views[:: len(views) // _VIEWS + 1]:
        pixels, depth = view.project(points)
        aside = np.square(pixels / [view.width, view.height] * 2 - 1).sum(1)
        looks += (depth > 0) / (1 + np.square(aside * 1.5))
    return ((np.quantile(looks, 0.9) / looks) ** 0.8).clip(1, COARSEST).astype(np.float32)


def coarseness_across(maps: Sequence[DepthMap]) -> Float32:
    """(maps, GRID, GRID): the coarseness over each map's frame, with a margin around the subject."""
    points = [m.view.resized(GRID, GRID).lift(1 / resize(1 / m.depth, GRID, GRID)) for m in maps]
    coarse = coarseness(np.reshape(points, (-1, 3)), [m.view for m in maps])
    return minimum_filter(coarse.reshape(-1, GRID, GRID), (1, 3, 3))
