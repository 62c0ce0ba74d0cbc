"""The first two cameras of a model: which pair to start from, and the ways in which it can be read."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ...camera.intrinsics import FOCAL
from ...core.arrays import Float64
from ..bundle.reconstruction import Reconstruction
from ..features.graph import Graph
from ..features.pairs import Pair
from .resect import TOLERANCE
from .triangulate import triangulate
from .twoview import parallax, pixel_angle, relative_pose

FEWEST_SEED_POINTS = 25

_AMPLE_PARALLAX = 12.0  # working pixels; more does not make a better first pair
_LEAST_PARALLAX = 0.7  # less is noise and distortion
_AMPLE_ANGLE = math.radians(10)
_SAME_TURN = math.radians(3)  # readings closer than this settle into the same one
_TWO_LENSES = 0.3  # what a first pair through two lenses is worth: each bends to hide what is wrong with the other
_LONG_LENS = math.log(2.5)  # two photos that look at one point cannot tell the focal length, so a longer one is tried


def rank_pairs(recon: Reconstruction, graph: Graph) -> list[Pair]:
    """The pairs that were taken from two spots, the most promising first."""
    scores = {}
    for pair in (pair for pair in graph.matches if not graph.on_one_spot[list(pair)].all()):
        first, second = _pair_rays(recon, graph, pair)
        if (pixels := parallax(first, second) / pixel_angle(recon, pair[0])) > _LEAST_PARALLAX:
            scores[pair] = len(first) * min(1, pixels / _AMPLE_PARALLAX) ** 2
    return sorted(scores, key=lambda pair: (-scores[pair], pair))


def best_pair(empty: Reconstruction, graph: Graph, pairs: Sequence[Pair]) -> Pair | None:
    def trust(pair: Pair) -> float:
        return 1 if empty.lens_of[pair[0]] == empty.lens_of[pair[1]] else _TWO_LENSES

    seeds = {pair: seed for pair in pairs if (seed := next(_poses_of(empty, graph, pair), None))}
    return max(seeds, key=lambda pair: _strength(seeds[pair]) * trust(pair), default=None)


def readings(empty: Reconstruction, graph: Graph, pair: Pair) -> Iterator[Reconstruction]:
    """Two-photo models that may all fit the pair about equally. A third photo tells them apart."""
    yield from _poses_of(empty, graph, pair)
    longer = empty.copy()
    lenses = {empty.lens_of[photo] for photo in pair if not empty.is_wide[photo]}
    if unknown := [lens for lens in lenses if not empty.priors[lens].from_exif]:
        longer.lenses[unknown, FOCAL] += _LONG_LENS
        yield from _poses_of(longer, graph, pair)


def _pair_rays(recon: Reconstruction, graph: Graph, pair: Pair) -> tuple[Float64, Float64]:
    first, second = graph.shared(*pair)
    return recon.rays(pair[0], first), recon.rays(pair[1], second)


def _poses_of(empty: Reconstruction, graph: Graph, pair: Pair) -> Iterator[Reconstruction]:
    first, second = _pair_rays(empty, graph, pair)
    turns: list[Float64] = []
    for pose in [relative_pose(first, second, pixel_angle(empty, pair[0])), *_plane_poses(first, second)]:
        if pose is None or any(np.linalg.norm(cv2.Rodrigues(pose[:, :3] @ turn.T)[0]) < _SAME_TURN for turn in turns):
            continue
        recon = empty.copy()
        recon.poses[pair[1]], recon.placed[list(pair)] = pose, True
        triangulate(recon, TOLERANCE, recon.tracks.seen_by(recon.placed))
        if np.count_nonzero(recon.support) >= max(FEWEST_SEED_POINTS, len(first) / 3):
            turns.append(pose[:, :3])
            yield recon


def _plane_poses(first: Float64, second: Float64) -> list[Float64]:
    """A flat or distant subject fits two poses, one of which turns its relief inside out."""
    homography = cv2.findHomography(first[:, :2] / first[:, 2:], second[:, :2] / second[:, 2:])[0]
    if homography is None:
        return []
    _, turns, shifts, normals = cv2.decomposeHomographyMat(homography, np.eye(3))
    return [
        np.column_stack([turn, shift / np.linalg.norm(shift)])
        for turn, shift, normal in zip(turns, shifts, normals, strict=True)
        if np.median(first @ normal) > 0
    ]


def _strength(recon: Reconstruction) -> float:
    """Its points, each counting by the angle between its rays and twice if a third photo sees it."""
    known = recon.support > 0
    first, second = (recon.points[known] - centre for centre in recon.centres[recon.placed])
    angles = np.arctan2(np.linalg.norm(np.cross(first, second), axis=1), (first * second).sum(axis=1))
    return float(np.minimum(angles / _AMPLE_ANGLE, 1) @ (1 + (np.diff(recon.tracks.starts)[known] > 2)))
