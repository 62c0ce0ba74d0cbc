"""One photo's focal length and vertical, from straight edges that run in three directions at right angles.

Lengths are in units of the photo's long side, from its centre.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ...core.arrays import Float64, unit
from ...core.values import Photo
from ..upright import straight_edges

_SIDE, _EDGES = 1280, 400
_TRIALS, _FINALISTS = 8000, 8
_RANGE = -2, 2.5  # of the focal lengths that are tried, in standard deviations
_SLACK = 0.6 / _SIDE  # by which an edge's ends miss the line to its vanishing point
_BENT = 0.004  # radians more, since neither buildings nor lenses are true
_USUAL = np.array([0.0, -1.0, 0.0])
_ROLL, _PITCH = 0.15, 0.6  # radians; how people hold a camera
_HABIT = 0.015  # of all edges' weight: what one standard deviation from a habit costs
_LEAST_SHARE = 0.25  # of the edges' weight must fit, or the photo shows nothing built
_LEAST_LENGTH = 1.0  # and so much length
_VAGUEST_FOCAL = 0.04  # standard deviation of its logarithm; true errors run about three times as large
_LEAD = 0.012  # of all edges' weight, by which the best reading must lead any with another focal length
_OTHER_FOCAL = 0.25  # as a difference of logarithms
_VAGUEST_TILT = np.radians(1.5)


@dataclass(frozen=True)
class Perspective:
    focal: float | None  # in the photo's pixels; None where the edges leave it open
    up: Float64 | None  # in camera axes


@dataclass(frozen=True)
class _Edges:
    middles: Float64  # (n, 2)
    normals: Float64  # (n, 2) unit
    slack: Float64  # (n,) radians
    lengths: Float64

    def misses(self, axes: Float64, focals: Float64) -> Float64:
        """(trials, 3, n) in slacks, against the vanishing points of (trials, 3, 3) rows of directions."""
        points, inverse_depth = axes[..., :2] * focals[:, None, None], axes[..., 2:]
        across, down = (points[..., k, None] - inverse_depth * self.middles[:, k] for k in range(2))
        return (across * self.normals[:, 0] + down * self.normals[:, 1]) / (np.hypot(across, down) * self.slack + 1e-12)

    def fitting(self, axes: Float64, focals: Float64, widen: float) -> Float64:
        """(trials, n) from 0 to 1."""
        return (1 - (np.abs(self.misses(axes, focals)).min(axis=1) / (2.5 * widen)) ** 2).clip(0)


def perspective(photo: Photo, focal: float, sigma: float) -> Perspective:
    """`focal` is what is expected, and `sigma` the standard deviation of its logarithm."""
    side = max(photo.width, photo.height)
    ends = (straight_edges(photo, _SIDE, _EDGES)[0] - [photo.width / 2, photo.height / 2]) / side
    lengths = np.linalg.norm(along := ends[:, 1] - ends[:, 0], axis=1)
    if lengths.sum() < _LEAST_LENGTH or len(ends) < 3:
        return Perspective(None, None)
    edges = _Edges(ends.mean(axis=1), unit(along[:, ::-1] * [1, -1]), np.hypot(2 * _SLACK / lengths, _BENT), lengths)
    weights, expected = lengths / lengths.sum(), np.log(focal / side)

    def score(axes: Float64, focals: Float64, widen: float) -> Float64:
        x, _, z = _ups(axes).T
        habits = (x / _ROLL) ** 2 + (z / _PITCH) ** 2 + ((np.log(focals) - expected) / sigma) ** 2
        return edges.fitting(axes, focals, widen) @ weights - _HABIT * habits

    axes, focals = _trials(ends, weights, expected, sigma)
    scores = np.concatenate([score(axes[i : i + 500], focals[i : i + 500], 2) for i in range(0, _TRIALS, 500)])
    overall = np.argsort(-scores)[:_FINALISTS]  # and the best in each range of focal lengths, as its rivals
    leaders = scores.reshape(_FINALISTS, -1).argmax(axis=1) + np.arange(0, _TRIALS, _TRIALS // _FINALISTS)
    finalists = [_refined(edges, axes[i], focals[i], expected, sigma) for i in [*overall, *leaders]]
    axes, focals, covariances = (np.array(column) for column in zip(*finalists, strict=True))
    scores = score(axes, focals, 1)
    best = scores.argmax()
    rivals = scores > scores[best] - _LEAD
    fitting, up, covariance = edges.fitting(axes, focals, 1)[best], _ups(axes)[best], covariances[best]
    if fitting @ weights < _LEAST_SHARE or fitting @ lengths < _LEAST_LENGTH:
        return Perspective(None, None)
    tilt = np.sqrt(np.trace(covariance[:3, :3]) - up @ covariance[:3, :3] @ up)
    told = covariance[3, 3] < _VAGUEST_FOCAL**2 and np.ptp(np.log(focals[rivals])) < _OTHER_FOCAL
    found = float(focals[best] * side) if told else None
    return Perspective(found, up if tilt < _VAGUEST_TILT else None)


def _ups(axes: Float64) -> Float64:
    """(trials, 3) of each three directions, the one nearest to the picture's own vertical."""
    ups = axes[np.arange(len(axes)), np.abs(axes @ _USUAL).argmax(axis=1)]
    return ups * np.sign(ups @ _USUAL)[:, None]


def _trials(ends: Float64, weights: Float64, expected: float, sigma: float) -> tuple[Float64, Float64]:
    """For each focal length in order, two edges give one direction, and a third gives the next."""
    chance = np.random.default_rng(0)
    focals = np.exp(expected + sigma * np.linspace(*_RANGE, _TRIALS))
    drawn = ends[chance.choice(len(ends), (3, _TRIALS), p=weights)]
    rays = np.concatenate([drawn / focals[:, None, None], np.ones((3, _TRIALS, 2, 1))], axis=-1)
    planes = unit(np.cross(rays[:, :, 0], rays[:, :, 1])) + chance.normal(0, 1e-6, (3, _TRIALS, 3))  # none twice
    first = unit(np.cross(planes[0], planes[1]))
    second = unit(np.cross(first, planes[2]))
    return np.stack([first, second, np.cross(first, second)], axis=1), focals


def _refined(
    edges: _Edges, axes: Float64, focal: float, expected: float, sigma: float
) -> tuple[Float64, float, Float64]:
    """And the covariance of a turn and of the focal length's logarithm."""
    every = np.arange(len(edges.lengths))

    def residuals(change: Float64, axes: Float64, focal: float, weights: Float64, nearest: Float64) -> Float64:
        turned, zoomed = Rotation.from_rotvec(change[:3]).apply(axes), focal * np.exp(change[3:])
        misses = edges.misses(turned[None], zoomed)[0, nearest, every] * weights
        return np.concatenate([misses, (np.log(zoomed) - expected) / sigma, change[:3]])

    for widen in (2, 1.5, 1, 1):
        state = axes[None], np.array([focal])
        weights, nearest = edges.fitting(*state, widen)[0], np.abs(edges.misses(*state)[0]).argmin(axis=0)
        fit = least_squares(residuals, np.zeros(4), method="lm", max_nfev=20, args=(axes, focal, weights, nearest))
        axes, focal = Rotation.from_rotvec(fit.x[:3]).apply(axes), focal * np.exp(fit.x[3])
    return axes, focal, np.linalg.inv(fit.jac.T @ fit.jac)
