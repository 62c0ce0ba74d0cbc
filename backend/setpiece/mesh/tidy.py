"""From the closed contour to a surface worth keeping: what the photos show, and the holes within it."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix

from ..core.arrays import Bools, Floats, Ints
from .topology import area_normals, borders, components, half_edges, twins

SMALLEST_PIECE = 0.001  # of the largest, counted in faces, which makes it a share of the picture
LARGEST_HOLE = 0.3  # its area over its squared distance from the nearest camera
VAGUEST_FACE = 1e-4  # likewise. Larger faces that no depth lies on may close a hole, but not fringe the outline
APART = 0.05  # of the way to their neighbours: where two sheets touch, a reader would weld their vertices
BAY = 4  # faces: a gap in the outline that is twice as wide is closed like a hole


def neighbours(pairs: Ints, count: int) -> csr_matrix:
    """(count, count): ones between the things that `pairs` (n, 2) join."""
    rows, columns = np.concatenate([pairs, pairs[:, ::-1]]).T
    return coo_matrix((np.ones(len(rows), np.float32), (rows, columns)), (count, count)).tocsr()


def relaxed(vertices: Floats, links: csr_matrix, rates: Floats | float, rounds: int) -> Floats:
    """Move each vertex by its rate towards the mean of those that it is linked to."""
    counts = links @ np.ones(len(vertices))
    moving = np.flatnonzero(rates * counts)
    links, rates, vertices = links[moving], np.broadcast_to(rates, len(counts))[moving, None], vertices.copy()
    for _ in range(rounds):
        vertices[moving] += rates * (links @ vertices / counts[moving, None] - vertices[moving])
    return vertices


def _large(pairs: Ints, kept: Bools, weights: Floats) -> Bools:
    """The kept faces that belong to a piece of some weight."""
    pieces = components(pairs[kept[pairs].all(1)], len(kept))
    sizes = np.bincount(pieces, weights * kept)
    return kept & (sizes[pieces] > SMALLEST_PIECE * sizes.max(initial=0))


def worth_keeping(
    vertices: Floats, faces: Ints, measured: Bools, shown: Bools, within: Bools, distances: Floats
) -> Bools:
    """Which faces stay: those that are `shown`, and the holes among them, but no small or unmeasured piece.

    Only faces `within` the box can stay. `distances` are the vertices' from the nearest camera.
    """
    pairs = twins(faces) // 3
    links, grown = neighbours(pairs, len(faces)), (shown := _large(pairs, shown & within, 0.1 + measured))
    for _ in range(BAY):
        grown = grown | (links @ grown > 0)
    gaps = components(pairs[~grown[pairs].any(1)], len(faces))
    sizes = np.linalg.norm(area_normals(vertices, faces), axis=1) / (2 * distances[faces[:, 0]] ** 2)
    beyond = ~grown & (np.bincount(gaps, sizes)[gaps] > LARGEST_HOLE)
    for _ in range(BAY + 1):
        beyond = beyond | ((links @ beyond > 0) & ~shown)
    vague = beyond | (~shown & (sizes > VAGUEST_FACE))
    fringes = components(pairs[vague[pairs].all(1)], len(faces))
    beyond = vague & (np.bincount(fringes, beyond)[fringes] > 0)
    return _large(pairs, ~beyond & within, measured * 1.0)


def smoothed(vertices: Floats, faces: Ints, measured: Bools) -> Floats:
    """Without the cells' steps in the parts that are not measured and in the open edges, and with sheets apart."""
    edges = half_edges(faces)
    links = neighbours(edges, len(vertices))
    vertices = relaxed(relaxed(vertices, links, APART, 1), links, 0.6 * ~measured, 12)
    return relaxed(vertices, neighbours(edges[borders(faces)], len(vertices)), 0.5, 4)
