"""A model's depth map: reading it at points, and the smooth correction that it needs.

Depth is handled as its logarithm, and a place in a map as shares of its width and height.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander

from ..core.arrays import Float32, Float64, Floats

_DEGREE = 5
_ACROSS, _DOWN = np.array([(total - down, down) for total in range(_DEGREE + 1) for down in range(total + 1)]).T
CORRECTIONS = len(_ACROSS)  # terms of a correction; the first is a scale
CORRECTION_SIGMAS = 0.05 * 0.88 ** (_ACROSS + _DOWN - 1.0)  # how large each is expected to be

_BETTER = 0.6
_REACH = 3  # map pixels; a model blurs a depth edge over about as many
_NEARER = 0.03  # a surface beside a point that is this much nearer is its foreground
_AROUND = _REACH * np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)])
_STENCIL = _REACH * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])


def basis(shares: Float64) -> Float64:
    """(..., CORRECTIONS) the correction's terms at (..., 2) places."""
    powers = legvander(2 * shares.clip(0, 1) - 1, _DEGREE)
    return powers[..., 0, _ACROSS] * powers[..., 1, _DOWN]


def fit_corrections(shares: Float64, misses: Float64, errors: Float64 | float) -> Float64:
    """(CORRECTIONS,) the correction that best explains `misses` of the logarithm. Outliers count for little."""
    terms, corrections = basis(shares), np.zeros(CORRECTIONS)
    corrections[0] = np.median(misses)
    stiffness = np.diag(np.append(1e-6, CORRECTION_SIGMAS[1:] ** -2))
    for loss_scale in (0.1, 0.05, 0.025, 0.015, 0.015):
        weighted = terms.T / (errors**2 * (1 + ((misses - terms @ corrections) / loss_scale) ** 2))
        corrections = np.linalg.solve(weighted @ terms + stiffness, weighted @ misses)
    return corrections


def explains(levels: Sequence[Float64], misses: Sequence[Float64], allowed: float) -> bool:
    """Whether a model misses the depth of some photos, each up to a scale, by far less than a flat guess would.

    A miss under `allowed` passes too, for a subject that is flat.
    """
    known = [
        (one[valid], miss[valid]) for one, miss in zip(levels, misses, strict=True) if (valid := ~np.isnan(miss)).any()
    ]
    if not known:
        return False
    flat, missed = np.mean([[scatter(values) for values in pair] for pair in known], axis=0)
    return bool(missed < max(_BETTER * flat, allowed))


def scatter(values: Float64) -> float:
    """The mean distance from the median, of all but the furthest tenth."""
    distances = np.sort(np.abs(values - np.median(values)))
    return float(distances[: len(values) - len(values) // 10].mean())


def gentler(before: Float32, after: Float32) -> Float32:
    """The slope from two one-sided differences, of which one may cross a depth edge."""
    return np.where(np.abs(before) < np.abs(after), before, after)


def depth_at(depth: Floats, shares: Float64) -> Float32:
    """(n,) the logarithm at the nearest pixels; NaN outside the map."""
    inside = ((shares >= 0) & (shares < 1)).all(axis=1)
    column, row = (np.where(inside[:, None], shares, 0) * depth.shape[::-1]).astype(int).T
    return np.where(inside, np.log(depth[row, column], dtype=np.float32), np.nan)


def surface_at(depth: Floats, shares: Float64) -> Float64:
    """(n, 3) the logarithm and its two slopes. At a depth edge these are the foreground's, whose outline it is."""
    size = np.array(depth.shape[::-1])
    centres = (shares * size).astype(int)[:, None] + _AROUND
    taps = centres[:, :, None] + _STENCIL
    column, row = np.moveaxis(taps.clip(0, size - 1), -1, 0)
    values = np.log(depth[row, column], dtype=np.float32)
    values[(column != taps[..., 0]) | (row != taps[..., 1])] += 1  # the map's border is an edge too
    slopes = gentler(values[..., :1] - values[..., 3:], values[..., 1:3] - values[..., :1]) * size / _REACH
    levels = values[..., 0] + (slopes * (shares[:, None] - (centres + 0.5) / size)).sum(axis=2)
    rivals = np.maximum(levels, values[..., 0]) + _NEARER
    rivals[:, 0] = levels[:, 0]
    chosen = np.arange(len(shares)), np.nan_to_num(rivals, nan=np.inf).argmin(axis=1)
    return np.column_stack([levels[chosen] + 0 * levels[:, 0], slopes[chosen]])
