"""Which photos each photo is matched with, and which photos need a depth map at all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.camera import View
from ..core.values import Array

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
    ties: Array  # (n, 3) in its frame
    probes: Array  # (n, 3) rough points across its frame


def _directions(view: View, points: Array) -> tuple[Array, Array]:
    """Unit vectors from the points to the camera, and the size of its pixels there."""
    offsets = view.centre - points
    distances = np.linalg.norm(offsets, axis=1)
    return offsets / distances[:, None], distances / view.focal


def _probes(view: View, ties: Array) -> Array:
    """Points spread evenly over the frame, each as deep as the nearest tie point: plain parts count too."""
    pixels, depth = view.project(ties[:: len(ties) // 500 + 1])
    grid = view.resized(*_GRID)
    centres = view.project(grid.lift(np.ones(_GRID)).reshape(-1, 3))[0]
    nearest = np.square(centres[:, None] - pixels).sum(2).argmin(1)
    return grid.lift(depth[nearest].reshape(_GRID)).reshape(-1, 3)


def _sources(view: View, probes: Array, others: Sequence[View], overlap: Array) -> list[int]:
    """Greedily, the views that add the most: at a good angle, from a new side, on parts that are not yet covered."""
    towards, size = _directions(view, probes)
    sides, worth = [], []
    for other, shared in zip(others, overlap, strict=True):
        direction, other_size = _directions(other, probes)
        angle = np.degrees(np.linalg.norm(direction - towards, axis=1))
        alike = np.minimum(1, 1.5 * size / other_size) ** 2
        worth.append(
            other.shows(probes) * np.minimum(angle / NARROW, 1) * np.exp(-((angle / WIDE) ** 2)) * alike * shared
        )
        sides.append((direction - towards) / np.radians(angle + 1e-9)[:, None])
    value, left, chosen = np.array(worth), np.array(worth), list[int]()
    while len(chosen) < SOURCES and left.sum(1).max() > 0.03 * value.sum(1).max():
        chosen.append(best := int(left.sum(1).argmax()))
        same_side = 0.5 + 0.5 * (np.array(sides) * sides[best]).sum(2)
        left *= 1 - value[best] / value.max() * (0.25 + 0.35 * same_side)
        left[best] = 0
    return chosen


def plan(views: Sequence[View], points: Array, seen: Sequence[Array]) -> list[Plan]:
    """A plan for each view that has tie points and a neighbour. `seen` holds each view's indices into `points`."""
    plans = []
    for index, (view, own) in enumerate(zip(views, seen, strict=True)):
        ties = points[own][view.shows(points[own])]
        if len(ties) < _FEWEST_TIES:  # given cameras can face a bare wall
            ties = points[view.shows(points)]
        if len(ties) < _FEWEST_TIES:
            continue
        mine = np.zeros(len(points), bool)
        mine[own] = True
        shared = np.array([mine[theirs].sum() for theirs in seen], float)
        shared[index] = 0
        # Shared tie points show that no wall stands between two cameras.
        overlap = 0.15 + 0.85 * np.minimum(1, shared / (0.2 * shared.max() + 1))
        sources = _sources(view, probes := _probes(view, ties), views, overlap)
        if sources:
            plans.append(Plan(index, tuple(sources), ties, probes))
    return plans


def thin_out(plans: Sequence[Plan], views: Sequence[View], enough: float) -> list[Plan]:
    """Drop, most redundant first, the plans whose frame `enough` others see as closely and from a like side."""

    def cover(by: Plan, of: Plan) -> Array:
        (towards, size), (theirs, their_size) = (_directions(views[p.reference], of.probes) for p in (of, by))
        angle = np.degrees(np.linalg.norm(towards - theirs, axis=1))
        likeness = np.exp(-((angle / WIDE) ** 2)) * np.minimum(1, 1.2 * size / their_size) ** 2
        return (views[by.reference].shows(of.probes) * likeness * (by is not of)).astype(np.float16)

    covers = np.array([[cover(by, of) for of in plans] for by in plans])
    total, kept = covers.sum(0, dtype=np.float32), np.ones(len(plans), bool)
    while kept.any() and (spare := np.quantile(total, 0.2, axis=1) * kept).max() >= enough:
        kept[spare.argmax()] = False
        total -= covers[spare.argmax()]
    return [plan for plan, keep in zip(plans, kept, strict=True) if keep]
