"""Bundle adjustment with depth maps: poses, lenses, points, and a smooth correction of each map.

An observation also has its depth against the map, and may hold in one direction only. That lets edges and blank walls
place a camera.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Float64
from ...pretrained.corrections import CORRECTION_SIGMAS, basis
from ..bundle.adjuster import Adjuster
from ..bundle.depth import Depth
from ..bundle.observations import Observations
from ..bundle.prior import Prior
from ..bundle.reprojection import Reprojection
from ..bundle.unknowns import CENTRE, CORRECTIONS, LENS, TURN, Unknowns
from .cameras import DepthCameras
from .search import Links

Linked = Mapping[tuple[int, int], Links]  # by source and target

LOSS_SCALE = 2.0  # expected errors
_SOURCE_ERROR = 0.1  # working pixels; a spot is where it was picked
_DEPTH_ERROR = 0.015  # what a smooth correction leaves of a model's error
_STRIDE = 0.3  # radians, or shares of the subject's distance: damps the moves that nothing else holds


@dataclass(frozen=True)
class Matched(Observations):
    """First each point in its source photo, in the points' order, and then in the targets."""

    surface: Float64  # (n, 3) as `Links` has them
    roots: Float64  # (n, 2, 2)


def adjust(cameras: DepthCameras, linked: Linked, steps: int) -> tuple[DepthCameras, Matched]:
    """Gauss-Newton under Cauchy's loss, whose scale starts as large as the misses are."""
    cameras, seen = _with_points(cameras, linked)
    if not (count := len(cameras.points)):
        return cameras, seen
    mapped = seen.rows(np.isfinite(seen.surface).all(axis=1))
    pixels, depths = Reprojection(seen, 0, seen.roots), Depth(mapped, mapped.surface, np.zeros(0), 0)
    strides = _STRIDE * np.exp(cameras.corrections[:, :1])
    damping = Prior.on_points(np.arange(count), [0, 1, 2], np.nan, strides[seen.camera[:count]])
    adjuster = Adjuster(cameras, [pixels, depths, damping], _unknowns(cameras, strides))
    for scale in np.geomspace(max(np.quantile(pixels.errors(cameras)[count:], 0.8), LOSS_SCALE), LOSS_SCALE, steps):
        pixels.loss_scale = np.where(np.arange(len(seen)) < count, np.inf, scale)
        depths.loss_scale = min(scale, 3 * LOSS_SCALE)
        depths.basis = basis((mapped.xy + cameras.offsets(mapped)) / cameras.sizes[mapped.camera])
        adjuster.step()
    return cameras, seen


def _with_points(cameras: DepthCameras, linked: Linked) -> tuple[DepthCameras, Matched]:
    """One for each spot that is linked, on its source's corrected map."""
    ways = sorted(linked)
    links = Links.joined([linked[way] for way in ways])
    source, target = np.repeat(np.array(ways, np.int32).reshape(-1, 2), [len(linked[way].names) for way in ways], 0).T
    _, first, point = np.unique(source * np.int64(2**32) + links.names, return_index=True, return_inverse=True)
    source, here, surface, points = (
        source[first],
        links.here[first],
        links.here_surface[first],
        np.empty((len(first), 3)),
    )
    for camera in np.unique(source).tolist():
        own = slice(*source.searchsorted([camera, camera + 1]))
        points[own] = cameras.lift(camera, here[own], surface[own, 0])
    seen = Matched(
        np.append(source, target),
        np.append(np.arange(len(first)), point).astype(np.int32),
        np.vstack([here, links.there]),
        np.full(len(first) + len(point), 1 / _DEPTH_ERROR),  # for the depth; the pixels have their roots
        np.vstack([surface, links.there_surface]),
        np.vstack([np.tile(np.eye(2) / _SOURCE_ERROR, (len(first), 1, 1)), links.roots]),
    )
    return replace(cameras, points=points), seen


def _unknowns(cameras: DepthCameras, strides: Float64) -> Unknowns:
    unknowns, scale = Unknowns.none(cameras), CORRECTIONS.start
    unknowns.sigmas[:, TURN], unknowns.sigmas[:, CENTRE], unknowns.sigmas[:, scale] = _STRIDE, strides, _STRIDE
    unknowns.sigmas[cameras.held] = 0
    unknowns.sigmas[:, LENS] = cameras.lens_sigmas[cameras.lens_of]
    unknowns.sigmas[:, scale + 1 :], unknowns.means[:, scale + 1 :] = CORRECTION_SIGMAS[1:], 0
    return unknowns
