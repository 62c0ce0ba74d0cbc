"""Where a key frame shows something that moves, from the tracks that fit no fixed point."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..core.values import Array
from .fitting import Fit

_MOVES = 1.5  # tracked pixels of error; a track that merely slips along an edge stays under it
_VOTERS = 5  # the nearest tracks, of which most decide for a spot; strays are alone among fixed ones
_CELL, _MARGIN = 8, 3  # tracked pixels, and the cells around a mover that go with it


def moving_areas(fit: Fit, keys: list[int], width: int, height: int) -> list[Array]:
    """For each key frame, (h, w) bool at a reduced size."""
    assert fit.fixed is not None
    seen = (seen := fit.checkable).rows(seen.point < fit.evidence.tracks)
    worst = np.zeros(len(fit.fixed))
    np.maximum.at(worst, seen.point, fit.rig.errors(seen))
    moves = ~fit.fixed & ((worst > _MOVES + 4 * fit.slack) | (fit.rig.nearness < 0))
    seen = seen.rows((moves | fit.fixed)[seen.point])
    columns, rows = width // _CELL, height // _CELL
    spots = (np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5) * [width / columns, height / rows]
    areas = []
    for key in keys:
        here, area = seen.rows(seen.camera == key), np.zeros((rows, columns), np.uint8)
        if len(here.xy) > _VOTERS:
            area[moves[here.point][KDTree(here.xy).query(spots, _VOTERS)[1]].sum(axis=2) > _VOTERS // 2] = 1
        area = cv2.morphologyEx(area, cv2.MORPH_OPEN, np.ones((2 * _MARGIN + 1,) * 2, np.uint8))
        areas.append(cv2.dilate(area, np.ones((2 * _MARGIN + 1,) * 2, np.uint8)) > 0)
    return areas
