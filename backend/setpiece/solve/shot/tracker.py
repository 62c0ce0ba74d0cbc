"""Following points from frame to frame.

Optical flow says about where a point went. The patch from where it was first seen then says exactly, so that errors
do not add up along a track.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from ...core.arrays import Bools, Float32, Float64, Records, UInt8
from ...core.kernels import kernel
from ..features.detect import WorkingImage
from ..features.patches import RADIUS, SIDE, TEMPLATE_SHAPE, Pyramids, follow, prepare, stack

OBSERVATION = np.dtype([("track", "i4"), ("xy", "f4", 2), ("weight", "f4")])  # a weight is one over the expected error

_TRACK = np.dtype([
    ("id", "i4"), ("warp", "f8", (2, 3)), ("template", "f4", TEMPLATE_SHAPE), ("looseness", "f8"), ("misses", "i4"),
    ("weight", "f8"),
])  # fmt: skip
_CELLS = 800  # in a frame, each with one track at most: a busy passer-by gets no more votes than its size
_SEED_EVERY, _SEED_BELOW = 6, 0.8  # frames; or sooner, when no more than this share of the tracks is left
_FAINTEST = 2e-5  # cv2's smaller eigenvalue of a corner; fainter ones are noise
_CORRELATION, _DRIFT = 0.8, 1.5  # of a patch that is found again, and its pixels from where the flow put it
_USUAL_CORRELATION = 0.97
_MISSES = 2  # frames that a track may go on by flow alone, through a jolt's blur
_STRETCH = 0.3  # a patch that has changed shape this much is taken anew
_FINEST, _MISMATCH, _VAGUEST = 0.04, 0.03, 0.6  # as in solve/align.py; and the largest error that is worth a track
_FEW, FLOW_ERROR = 60, 1.0  # a frame with so few patches found falls back on the flow, which errs by so many pixels


class Tracker:
    def __init__(self) -> None:
        self._tracks: Records = np.zeros(0, _TRACK)
        self._last: UInt8 | None = None
        self._born = self._seeded = self._since_seeding = 0

    def step(self, grey: UInt8, ignored: Bools | None) -> Records:
        """The next frame's Observations, in the order of their tracks."""
        pyramids = stack([WorkingImage(grey, grey, (grey.shape[1], grey.shape[0]), 1.0)])
        if self._last is not None and len(self._tracks):
            self._advance(self._last, grey, pyramids, ignored)
        self._last, self._since_seeding = grey, self._since_seeding + 1
        if self._since_seeding >= _SEED_EVERY or self._found <= _SEED_BELOW * self._seeded:
            self._seed(grey, pyramids, ignored)
        tracks = self._tracks
        observations: Records = np.empty(len(tracks), OBSERVATION)
        observations["track"], observations["xy"] = tracks["id"], tracks["warp"][:, :, 2]
        observations["weight"] = tracks["weight"]
        return observations[observations["weight"] > 0]

    @property
    def _found(self) -> int:
        return int(np.count_nonzero(self._tracks["misses"] == 0))

    def _advance(self, last: UInt8, grey: UInt8, pyramids: Pyramids, ignored: Bools | None) -> None:
        tracks = self._tracks
        before = (tracks["warp"][:, :, 2] - 0.5).astype(np.float32)
        after, found = _flow(last, grey, before)
        tracks["warp"][:, :, 2] = after + 0.5
        _refine(pyramids, tracks["template"], tracks["warp"], tracks["looseness"], tracks["weight"])
        tracks["misses"] = np.where(tracks["weight"] > 0, 0, tracks["misses"] + 1)
        if np.count_nonzero(tracks["weight"]) < _FEW:  # the flow must do, where it also leads back
            returns = np.linalg.norm(_flow(grey, last, after)[0] - before, axis=1) < FLOW_ERROR
            found &= returns | (tracks["weight"] > 0)
            tracks["weight"][tracks["weight"] == 0] = 1 / FLOW_ERROR
        xy = tracks["warp"][:, :, 2]
        alive = found & (tracks["misses"] <= _MISSES) & ((xy > 0) & (xy < grey.shape[::-1])).all(axis=1)
        if ignored is not None:
            alive[alive] = ~ignored[xy[alive, 1].astype(int), xy[alive, 0].astype(int)]
        crowded = np.ones(len(tracks), np.bool_)  # a zoom out would pile them up
        crowded[np.unique((xy // (_cell(grey) / 2)) @ [1, grey.shape[1]], return_index=True)[1]] = False
        self._tracks = tracks[alive & ~crowded]

    def _seed(self, grey: UInt8, pyramids: Pyramids, ignored: Bools | None) -> None:
        """The best corner of each cell that has no track."""
        cell, rim = _cell(grey), RADIUS + 3
        strength = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (3, 3), 0), 5)
        if ignored is not None:
            strength[ignored] = 0
        rows, columns = ((side - 2 * rim) // cell for side in grey.shape)
        cells = strength[rim : rim + rows * cell, rim : rim + columns * cell].reshape(rows, cell, columns, cell)
        cells = cells.swapaxes(1, 2).reshape(rows, columns, -1)
        free = cells.max(axis=2) > _FAINTEST
        taken = ((self._tracks["warp"][:, ::-1, 2] - rim) // cell).astype(int).clip(0, [rows - 1, columns - 1])
        free[tuple(taken[self._tracks["misses"] == 0].T)] = False
        best = np.argwhere(free) * cell + rim + np.column_stack(np.divmod(cells[free].argmax(axis=1), cell))
        new: Records = np.zeros(len(best), _TRACK)
        new["id"], new["warp"][:, :, 2] = self._born + np.arange(len(new)), best[:, ::-1] + 0.5
        _start(pyramids, new["template"], new["warp"], new["looseness"], new["weight"])
        self._tracks = np.concatenate([self._tracks, new[new["weight"] > 0]])
        self._born, self._since_seeding = self._born + len(new), 0
        self._seeded = self._found


def _flow(first: UInt8, second: UInt8, xy: Float32) -> tuple[Float32, Bools]:
    """Where points went, in OpenCV's pixels, and which of them it could tell."""
    enough = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.1
    after, found, _ = cv2.calcOpticalFlowPyrLK(first, second, xy, None, winSize=(13, 13), maxLevel=4, criteria=enough)
    return after, found[:, 0] > 0


def _cell(grey: UInt8) -> int:
    return max(8, round(math.sqrt(grey.size / _CELLS)))


@kernel
def _weight(correlation: float, looseness: float) -> float:
    error = math.sqrt(_FINEST**2 + _MISMATCH * max(1 - correlation**2, 0.0) * looseness)
    return 1 / error if error < _VAGUEST else 0.0


@kernel
def _take(pyramids: Pyramids, template: Float32, warp: Float64) -> float:
    """Makes the patch at a warp's place the template, and returns its looseness."""
    warp[0, 0], warp[0, 1], warp[1, 0], warp[1, 1] = 1, 0, 0, 1
    taken = np.empty(TEMPLATE_SHAPE, np.float32)
    looseness = prepare(pyramids, 0, warp.copy(), taken)
    for row in range(TEMPLATE_SHAPE[0]):
        for index in range(TEMPLATE_SHAPE[1]):
            template[row, index] = taken[row, index]
    return looseness


@kernel
def _start(pyramids: Pyramids, templates: Float32, warps: Float64, looseness: Float64, weights: Float64) -> None:
    for track in range(len(warps)):
        looseness[track] = _take(pyramids, templates[track], warps[track])
        weights[track] = _weight(_USUAL_CORRELATION, looseness[track])


@kernel
def _refine(pyramids: Pyramids, templates: Float32, warps: Float64, looseness: Float64, weights: Float64) -> None:
    """Moves each warp onto its patch and gives it a weight, or leaves it with a weight of 0."""
    values = np.empty(SIDE * SIDE, np.float32)
    for track in range(len(warps)):
        warp = warps[track].copy()
        correlation = follow(pyramids, 0, templates[track].copy(), warp, values)
        drift = math.hypot(warp[0, 2] - warps[track, 0, 2], warp[1, 2] - warps[track, 1, 2])
        weights[track] = _weight(correlation, looseness[track]) if correlation > _CORRELATION and drift < _DRIFT else 0
        if weights[track] > 0:
            for axis in range(2):
                for column in range(3):
                    warps[track, axis, column] = warp[axis, column]
            across, down = math.hypot(warp[0, 0], warp[1, 0]), math.hypot(warp[0, 1], warp[1, 1])
            if max(abs(math.log(across)), abs(math.log(down))) > _STRETCH:
                looseness[track] = _take(pyramids, templates[track], warps[track])
