"""Matches joined into tracks: the observations of one point, at most one in each photo."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.arrays import Int32, Int64
from ...core.kernels import inline, kernel
from ..bundle.observations import Tracks
from .detect import Features
from .matching import Matches
from .pairs import Pair

_COARSE_DIAMETER = 10.0  # working pixels; beyond it a feature's position is less sure in proportion to its size


def join(features: Sequence[Features], matches: Mapping[Pair, Matches]) -> Tracks:
    """The pairs with most matches go first, so that a doubtful match is the one that gives way."""
    counts = [len(one.xy) for one in features]
    firsts = np.cumsum([0, *counts])
    photo = np.repeat(np.arange(len(features), dtype=np.int32), counts)
    strongest = sorted(matches, key=lambda pair: (-len(matches[pair].sites), pair))
    links = np.concatenate([np.zeros((0, 2), np.int64), *(matches[p].sites + firsts[list(p)] for p in strongest)])
    leader, following = np.arange(len(photo)), np.arange(len(photo))
    _link(links, photo, leader, following, np.full(len(features), -1))
    nodes = np.flatnonzero(following != np.arange(len(photo)))
    nodes = nodes[np.argsort(leader[nodes], kind="stable")]
    leaders, track = np.unique(leader[nodes], return_inverse=True)
    xy = np.concatenate([one.xy for one in features])[nodes]
    diameter = np.concatenate([one.diameters for one in features])[nodes]
    weight = 1 / np.hypot(1, diameter / _COARSE_DIAMETER)
    return Tracks(photo[nodes], track.astype(np.int32), xy, weight, diameter, len(leaders))


@inline
def _mark(start: int, photo: Int32, following: Int64, marks: Int64, mark: int) -> bool:
    """Marks the photos of one track, and says whether any had that mark already."""
    node, clash = start, False
    while True:
        clash |= marks[photo[node]] == mark
        marks[photo[node]] = mark
        node = following[node]
        if node == start:
            return clash


@kernel
def _link(links: Int64, photo: Int32, leader: Int64, following: Int64, marks: Int64) -> None:
    """Each track is a ring of nodes through `following`. Two rings merge unless they share a photo."""
    for link in range(len(links)):
        a, b = links[link, 0], links[link, 1]
        if leader[a] == leader[b]:
            continue
        _mark(a, photo, following, marks, link)
        if _mark(b, photo, following, marks, link):
            continue
        while leader[b] != leader[a]:
            leader[b] = leader[a]
            b = following[b]
        following[a], following[b] = following[b], following[a]
