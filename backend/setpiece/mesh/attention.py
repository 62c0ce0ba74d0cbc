"""Tells the subject, which many photos hold near their middle, from the surroundings that they only take in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..camera.view import View
from ..core.values import Array

COARSEST = 2.8
_VIEWS = 60  # are enough to tell


def coarseness(points: Array, views: Sequence[View]) -> Array:
    """For each of the points (n, 3), how many times coarser than the subject it may be, from 1 to COARSEST."""
    looks = np.full(len(points), 1e-6)
    for view in views[:: len(views) // _VIEWS + 1]:
        pixels, depth = view.project(points)
        aside = np.square(pixels / [view.width, view.height] * 2 - 1).sum(1)
        looks += (depth > 0) / (1 + np.square(aside * 1.5))
    return ((np.quantile(looks, 0.9) / looks) ** 0.8).clip(1, COARSEST).astype(np.float32)
