"""Where a key frame shows something that moves, from the tracks that fit no fixed point."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Bools
from .fitting import Fit

_MOVES = 1.5  # tracked pixels of error; a track that merely slips along an edge stays under it
_SURE, _FEWEST_OBSERVATIONS = 2.0, 4  # a track with lighter or fewer observations has more likely jumped than moved
_VOTERS = 5  # the nearest tracks, of which most decide for a spot; strays are alone among fixed ones
_CELLS = 120  # along a frame's long side
_SMALLEST, _MARGIN = 5, 6  # cells: a mover's width, and what goes with it, since tracks on its rim do not last


def moving_areas(fit: Fit, keys: list[int], width: int, height: int) -> list[Bools]:
    """For each key frame, (h, w) bool at a reduced size."""
    assert fit.fixed is not None
    seen = (seen := fit.checkable).rows(seen.weight > _SURE)
    worst = np.zeros(len(fit.fixed))
    np.maximum.at(worst, seen.point, fit.recon.errors(seen))
    moves = ~fit.fixed & ((worst > _MOVES + 4 * fit.slack) | (fit.recon.inverse_depths < 0))
    moves |= False if fit.mover is None else fit.mover
    moves &= np.bincount(seen.point, seen.point < fit.evidence.tracks, len(moves)) >= _FEWEST_OBSERVATIONS
    seen = seen.rows((moves | fit.fixed)[seen.point])
    columns, rows = (round(_CELLS * side / max(width, height)) for side in (width, height))
    spots = (np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5) * [width / columns, height / rows]
    areas = []
    for key in keys:
        here, area = seen.rows(seen.camera == key), np.zeros((rows, columns), np.uint8)
        if len(here) > _VOTERS:
            area[moves[here.point][KDTree(here.xy).query(spots, _VOTERS)[1]].sum(axis=2) > _VOTERS // 2] = 1
        broad = cv2.morphologyEx(area, cv2.MORPH_OPEN, np.ones((_SMALLEST,) * 2, np.uint8))
        areas.append(cv2.dilate(broad, np.ones((2 * _MARGIN + 1,) * 2, np.uint8)) > 0)
    return areas
