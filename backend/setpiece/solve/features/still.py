"""What keeps its place in the frame from photo to photo: a watermark, a bonnet, the room behind a turntable."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Float64
from .detect import Features
from .sift import DESCRIPTOR_LENGTH

_COMPARED = 7  # photos, spread over the set
_SAME_PLACE = 0.7  # working pixels
_SAME_LOOK = 0.95  # the cosine between two descriptors
_FEWEST = 12  # fewer are the point that a rig turns about
_CELLS = 8  # along each side


def still_places(features: Sequence[Features]) -> Float64:
    """(n, 2): where one feature recurs in most of the photos, which are of one size."""
    some = [one for one in features[:: -(-len(features) // _COMPARED)] if len(one.xy)]
    trees, found = [KDTree(one.xy) for one in some], [np.zeros((0, 2))]
    for one in some:
        twins = np.zeros(len(one.xy), int)
        for other, tree in zip(some, trees, strict=True):
            distances, nearest = tree.query(one.xy, 2, distance_upper_bound=_SAME_PLACE)  # a blob has up to two
            row, slot = np.nonzero(np.isfinite(distances))
            looks = (one.descriptors[row].astype(np.float32) * other.descriptors[nearest[row, slot]]).sum(axis=1)
            twins[np.unique(row[looks > _SAME_LOOK * DESCRIPTOR_LENGTH**2])] += 1
        found.append(one.xy[twins > max(2, len(some) / 2)])
    places = np.concatenate(found)
    return places if len(places) >= _FEWEST * len(some) else places[:0]


def share_of_frame(places: Float64, size: tuple[float, float]) -> float:
    return len(np.unique((places / size * _CELLS).astype(int), axis=0)) / _CELLS**2
