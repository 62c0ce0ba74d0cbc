"""Where each unknown stands in the normal equations, and the order in which the Jacobian's rows are summed.

Each camera's own unknowns come first, in an order that keeps cameras with common points close together. Their part of
the matrix is then a band. The few unknowns that cameras share come last, and form its border.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ...core.arrays import Int32, Int64

_WIDE = 400  # unknowns; a narrower band is not worth another order


class Layout(NamedTuple):
    rows: Int64  # the Jacobian's, by point and then by camera
    starts: Int64  # (points + 2,) into `rows`. The first run has those without a point
    camera: Int64  # for each of `rows`, an index into `unknown`
    unknown: Int64  # (cameras + 1, slots) their numbers, or -1 where held. The last is for rows without a camera
    own: int  # how many unknowns the band has
    shared: int
    band: int  # its width, with the diagonal


def lay_out(names: Int64, camera: Int64, point: Int32) -> Layout:
    """From the (cameras, slots) names of the unknowns, and each row's camera and point. Any of them may be -1."""
    _, firsts, inverse, users = np.unique(names, return_index=True, return_inverse=True, return_counts=True)
    inverse, is_shared = inverse.reshape(names.shape), (users > 1) & (names.ravel()[firsts] >= 0)
    own = (names >= 0) & ~is_shared[inverse]
    counts = np.append(own.sum(axis=1), 0)

    def ordered(order: Int64) -> Layout:
        unknown, rank = np.full((len(names) + 1, names.shape[1]), -1), np.append(order.argsort(), len(names))
        ends = counts[np.append(order, -1)].cumsum()[rank]
        unknown[:-1] = np.where(is_shared[inverse], counts.sum() + is_shared.cumsum()[inverse] - 1, -1)
        unknown[:-1][own] = ((ends - counts)[:-1, None] + own.cumsum(axis=1) - 1)[own]
        rows = np.argsort(point * np.int64(len(rank)) + rank[camera], kind="stable")
        starts = np.concatenate([[0], np.flatnonzero(np.diff(point[rows], prepend=-1)), [len(rows)]])
        lows, highs = np.where(counts, ends - counts, ends.max())[camera[rows]], (ends * (counts > 0))[camera[rows]]
        spans = np.maximum.reduceat(highs, starts[1:-1]) - np.minimum.reduceat(lows, starts[1:-1])
        band = max(spans.max(initial=1), counts.max())
        return Layout(
            rows, starts, camera[rows] % len(rank), unknown, int(counts.sum()), int(is_shared.sum()), int(band)
        )

    if (layout := ordered(np.arange(len(names)))).band <= _WIDE:
        return layout
    tied = (point >= 0) & (counts[camera] > 0)
    sees = sparse.csr_matrix(
        (np.ones(tied.sum(), np.bool_), (camera[tied], point[tied])), (len(names), point.max() + 1)
    )
    return min(layout, ordered(reverse_cuthill_mckee(sees @ sees.T, True).astype(np.int64)), key=lambda one: one.band)
