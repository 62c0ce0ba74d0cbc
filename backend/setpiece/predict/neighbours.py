"""Which photos each photo is matched with, and which photos need a depth map at all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from ..camera.covisibility import Covisibility
from ..camera.view import View
from ..core.arrays import Floats, Ints

SOURCES = 4
# Sight lines this many degrees apart fix depth well and still see a patch alike.
NARROW, WIDE = 7.0, 28.0
_GRID = 12, 12
_FEWEST_TIES = 8


@dataclass(frozen=True)
class Plan:
    """How one photo's depth is found."""

    reference: int
    sources: tuple[int, ...]
    ties: Floats  # (n, 3) in its frame
    covers: Floats  # (views, probes) float16: how far each other view could stand in for it, across its frame


def _probes(view: View, ties: Floats) -> Floats:
    """Points spread evenly over the frame, each as deep as the nearest tie point: plain parts count too."""
    pixels, depth = view.project(ties[:: len(ties) // 500 + 1])
    grid = view.resized(*_GRID)
    centres = view.project(grid.lift(np.ones(_GRID)).reshape(-1, 3))[0]
    nearest = np.square(centres[:, None] - pixels).sum(2).argmin(1)
    return grid.lift(depth[nearest].reshape(_GRID)).reshape(-1, 3)


def most_useful(worth: Floats, sides: Floats, count: int, least: float) -> tuple[int, ...]:
    """Greedily, the views that add the most: from a new side, and on parts that are not yet covered."""
    left, chosen = worth.copy(), list[int]()
    while len(chosen) < count and left.sum(1).max() > least * worth.sum(1).max():
        chosen.append(best := int(left.sum(1).argmax()))
        same_side = 0.5 + 0.5 * np.einsum("vpk,pk->vp", sides, sides[best])
        left *= 1 - worth[best] / worth.max() * (0.25 + 0.35 * same_side)
        left[best] = 0
    return tuple(chosen)


def plan(views: Sequence[View], points: Floats, seen: Sequence[Ints]) -> list[Plan]:
    """A plan for each view that has tie points and a neighbour. `seen` holds each view's indices into `points`."""
    covisibility, plans = Covisibility(views), []
    starts = np.cumsum([0, *map(len, seen)])
    sees = csr_matrix((np.ones(starts[-1]), np.concatenate(seen), starts), (len(views), len(points)))
    all_shared = (sees @ sees.T).toarray()
    for index, (view, own) in enumerate(zip(views, seen, strict=True)):
        ties = points[own][view.shows(points[own])]
        if len(ties) < _FEWEST_TIES:  # given cameras can face a bare wall
            ties = points[view.shows(points)]
        if len(ties) < _FEWEST_TIES:
            continue
        shared = all_shared[index]
        shown, turns, coarser = covisibility.against(index, _probes(view, ties))
        shared[index], shown[index] = 0, False
        radians = np.linalg.norm(turns, axis=2)
        alike = shown * np.exp(-((np.degrees(radians) / WIDE) ** 2))
        # Shared tie points show that no wall stands between two cameras.
        overlap = 0.15 + 0.85 * np.minimum(1, shared[:, None] / (0.2 * shared.max() + 1))
        worth = alike * np.minimum(np.degrees(radians) / NARROW, 1) * np.minimum(1, 1.5 / coarser) ** 2 * overlap
        if sources := most_useful(worth, turns / (radians[..., None] + 1e-12), SOURCES, 0.03):
            covers = alike * np.minimum(1, 1.2 / coarser) ** 2 * (shared[:, None] > 0)
            plans.append(Plan(index, sources, ties, covers.astype(np.float16)))
    return plans


def thin_out(plans: Sequence[Plan], enough: float) -> list[Plan]:
    """Drop, most redundant first, the plans whose frame `enough` others see as closely and from a like side."""
    references, kept = [plan.reference for plan in plans], np.ones(len(plans), bool)
    total = np.array([plan.covers[references].sum(0, dtype=np.float32) for plan in plans])
    spare = np.ones(len(plans), bool)  # cover only falls, so a plan that is needed once stays so
    while spare.any() and (cover := np.quantile(total[spare], 0.2, axis=1)).max() >= enough:
        dropped = np.flatnonzero(spare)[cover.argmax()]
        spare[spare] = cover >= enough
        kept[dropped] = spare[dropped] = False
        total -= [plan.covers[references[dropped]] for plan in plans]
    return [plan for plan, keep in zip(plans, kept, strict=True) if keep]
