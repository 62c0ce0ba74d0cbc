"""One UV map: patches of the mesh as some photo sees them, packed as rectangles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_matrix

from ..camera.attention import coarseness
from ..camera.view import View
from ..core.arrays import Float32, Floats, Int32, Ints
from ..core.kernels import kernel
from ..core.threads import few_at_a_time
from .sight import Sight
from .topology import components, twins

MARGIN = 2  # texels around each patch, for filtering
_CHOICES = 6  # photos that a face remembers
_TILE = 500  # patches are cut along a grid of this many pixels, so that long, bent ones do not waste their rectangles


@kernel
def _enlist(photo: int, view_weight: Float32, photos: Ints, view_weights: Float32) -> None:
    """Put a photo in its place on each face's list, which runs from the best."""
    for face in range(len(view_weight)):
        place = _CHOICES
        while place > 0 and view_weight[face] > view_weights[face, place - 1]:
            place -= 1
            if place + 1 < _CHOICES:
                photos[face, place + 1], view_weights[face, place + 1] = photos[face, place], view_weights[face, place]
            photos[face, place], view_weights[face, place] = photo, view_weight[face]


def shortlist(sights: Sequence[Sight], vertices: Floats, faces: Ints) -> tuple[Int32, Float32]:
    """For each face, the photos (m, _CHOICES) that best show all of it, and their view weights."""
    photos, view_weights = np.zeros((len(faces), _CHOICES), np.int32), np.zeros((len(faces), _CHOICES), np.float32)
    for photo, (least, most) in enumerate(few_at_a_time(lambda sight: sight.view_weights(vertices, faces), sights)):
        _enlist(photo, least + 0.05 * most, photos, view_weights)
    return photos, view_weights


def choose_photos(photos: Ints, view_weights: Float32, faces: Ints) -> Ints:
    """The photo that lays out each face, or -1. Neighbours share one where it is nearly as good."""
    labels, view_weights = (
        np.where(view_weights[:, 0] > 0, photos[:, 0], -1),
        view_weights / (view_weights[:, :1] + np.float32(1e-30)),
    )
    one, other = (twins(faces) // 3).T
    pairs = np.concatenate([one, other]), np.concatenate([other, one])
    adjacent = coo_matrix((np.ones(2 * len(one), bool), pairs), (len(faces),) * 2).tocsr()
    _spread_labels(labels, photos, view_weights, adjacent.indptr, adjacent.indices)
    return labels


@kernel
def _spread_labels(labels: Ints, photos: Ints, view_weights: Float32, starts: Ints, neighbours: Ints) -> None:
    """Let larger patches take over the faces at their edges."""
    for _ in range(10):
        for face in np.flatnonzero(labels >= 0):
            best, most = labels[face], 0.0
            around = neighbours[starts[face] : starts[face + 1]]
            for neighbour in around:
                if labels[neighbour] == best and most > 0:
                    continue
                label, view_weight = labels[neighbour], 0.0
                for choice in range(_CHOICES):
                    view_weight += view_weights[face, choice] * (photos[face, choice] == label)
                if label < 0 or view_weight < 0.3:
                    continue
                votes = 0.0
                for voter in around:
                    votes += labels[voter] == label
                if votes + view_weight > most:
                    best, most = label, votes + view_weight
            labels[face] = best


def _pack(sizes: Ints) -> tuple[Ints, Ints]:
    """Corners for rectangles (n, 2) on shelves, tallest first, and the size of the whole, which is about square."""
    width = max(sizes[:, 0].max(), int(1.03 * np.sqrt(sizes.prod(1).sum())))
    corners, x, y, shelf = np.zeros_like(sizes), 0, 0, 0
    order = np.argsort(-sizes[:, 1], kind="stable")
    for index, (across, down) in zip(order, sizes[order].tolist(), strict=True):
        if x + across > width:
            x, y, shelf = 0, y + shelf, 0
        corners[index] = x, y
        x, shelf = x + across, max(shelf, down)
    return corners, np.array([width, y + shelf])


def lay_out(
    views: Sequence[View], labels: Ints, vertices: Floats, faces: Ints, side: int
) -> tuple[Floats, Floats, Ints]:
    """Each face's corners in texels (m, 3, 2), their depths in its photo (m, 3), and the texture's width and height."""
    pixels, depths = np.empty((len(faces), 3, 2)), np.empty((len(faces), 3))
    for label, view in enumerate(views):
        own = np.flatnonzero(labels == label)
        pixels[own], depths[own] = view.project(vertices[faces[own]])
        pixels[own] = pixels[own].clip(-0.1 * view.width, 1.1 * np.array([view.width, view.height]))
    kinds = np.column_stack([labels, pixels.mean(1) // _TILE])
    pairs = twins(faces) // 3
    patch = components(pairs[(kinds[pairs[:, 0]] == kinds[pairs[:, 1]]).all(1)], len(faces))
    order = np.argsort(patch, kind="stable")
    starts = np.searchsorted(patch[order], np.arange(patch.max() + 1))
    low, high = (
        np.minimum.reduceat(np.minimum.reduce(tuple(pixels[order].transpose(1, 0, 2))), starts),
        np.maximum.reduceat(np.maximum.reduce(tuple(pixels[order].transpose(1, 0, 2))), starts),
    )
    coarse = coarseness(vertices[faces[order[starts], 0]], views)[:, None]
    finest = float(coarse.max())
    while True:  # the surroundings shrink first
        scale = np.minimum(finest / coarse, 1, dtype=np.float64)
        # Whole-pixel offsets keep texels on the photo's own pixels, where resampling loses nothing.
        first = np.floor(low * scale).astype(int) - MARGIN
        corners, size = _pack(np.ceil(high * scale).astype(int) + MARGIN - first)
        if size.max() <= side or finest < 0.01:
            return pixels * scale[patch, None] + (corners - first)[patch, None], depths, size
        finest *= 0.95 * side / size.max()
