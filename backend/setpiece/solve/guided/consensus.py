"""Where a photo's patches lie in another when the cameras are degrees off.

One patch of an edge or of a repeating pattern fits in many places. But wrong cameras and bent depth move all patches
smoothly, so smooth motions are drawn at random and the patches vote.
"""

from __future__ import annotations

import cv2
import numpy as np

from ...core.arrays import Float64
from ...pretrained.corrections import CORRECTION_SIGMAS, basis
from .correlation import tally
from .layers import Layer
from .search import Patches

REACH = 36  # pixels of the coarse layer, which is about 14 degrees through a usual lens

_FEWEST = 0.5  # the correlation at which a vote starts
_ROLL, _ZOOM, _SHEAR = 0.04, 0.06, 0.025  # what wrong cameras do to a picture, as standard deviations
_DEPTH_TERMS = 10
_FAR_SHIFT = 0.3  # of its votes, what a shift to the rim costs
# For each round: trials, their spread around the best so far, the pixels that a vote carries, and the common shift.
_ROUNDS = ((160, 1.0, 2, REACH), (200, 0.5, 2, 3), (200, 0.35, 1, 2), (200, 0.2, 1, 1))


def likeliest_places(patches: Patches, target: Layer, shares: Float64, seed: int) -> Float64:
    """(n, 2) in the target layer. `shares` are the patches' places in their own photo."""
    votes = ((patches.scores(target, patches.expected, REACH) - _FEWEST) / (1 - _FEWEST)).clip(0) ** 2
    motions, chance = _motions(patches, shares), np.random.default_rng(seed)
    best = np.zeros_like(patches.expected)
    for trials, spread, carry, reach in _ROUNDS:
        wide = cv2.dilate(votes.reshape(-1, votes.shape[2]), np.ones((2 * carry + 1,) * 2, np.uint8))
        wide = wide.reshape(votes.shape)
        wide = (wide - wide.mean(axis=(1, 2), keepdims=True)).clip(0)  # what fits everywhere says nothing
        amounts = spread * chance.normal(size=(trials, len(motions))) * np.linspace(0, 1.2, trials)[:, None] ** 0.3
        offsets = best + np.tensordot(amounts, motions, 1)
        sums = tally(wide, offsets.round().astype(np.int64), reach)
        far = np.arange(-reach, reach + 1) ** 2 / REACH**2
        trial, down, across = np.unravel_index((sums * (1 - _FAR_SHIFT * np.add.outer(far, far))).argmax(), sums.shape)
        best = offsets[trial] + [across - reach, down - reach]
    return patches.expected + best


def _motions(patches: Patches, shares: Float64) -> Float64:
    """(m, n, 2) the ways in which the patches may move against each other, each by one standard deviation."""
    local = patches.expected - patches.expected.mean(axis=0)
    turns = [
        _ROLL * np.array([[0, 1], [-1, 0]]),
        _ZOOM * np.eye(2),
        _SHEAR * np.diag([1, -1]),
        _SHEAR * np.eye(2)[::-1],
    ]
    corrections = (basis(shares) * CORRECTION_SIGMAS)[:, :_DEPTH_TERMS].T[..., None] * patches.parallax
    return np.concatenate([local @ np.array(turns), corrections - corrections.mean(axis=1, keepdims=True)])
