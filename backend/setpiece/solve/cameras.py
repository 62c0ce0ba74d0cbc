"""Photos to cameras and tie points. docs/cameras.md describes the method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.values import Photo, Solve
from ..errors import InputError
from ..events import Advance
from ..schema import LeftOut
from .features import working_pixel
from .finish import finish
from .given import read_cameras
from .graph import Graph
from .lenses import guess_lenses
from .mapper import grow, merit, reconstruct
from .model import LensGuess, Model
from .optics import to_terms
from .outcome import to_solve
from .resect import TOLERANCE
from .triangulate import triangulate
from .upright import stand_upright

_MATCHED, _MAPPED = 0.65, 0.85  # shares of the time
_RESCUED_AT_ONCE = 12  # photos a round; slanted features take ten times as long to match
_FEW_FEATURES = 100
_ENOUGH_GIVEN_POINTS = 30  # in every photo, for a depth range and neighbours
_GIVEN_TOLERANCE = 2 * TOLERANCE  # cameras from a headset or a phone are a few pixels off


def solve(photos: Sequence[Photo], advance: Advance) -> Solve:
    """Cameras for as many of the photos as can be placed with certainty, in an upright frame."""
    if len(photos) < 2:
        raise InputError("Cameras cannot be solved from one photo. Give at least two, taken a step apart.")
    graph = Graph(photos, _within(advance, 0, _MATCHED))
    model = _place(photos, graph, _within(advance, _MATCHED, _MAPPED))
    if model is None or (model := finish(model, graph.pictures)).placed.sum() < 2:
        raise InputError(_why_none(graph))
    left_out = [LeftOut(photos[photo].name, _why_not(graph, model, photo)) for photo in np.flatnonzero(~model.placed)]
    result = stand_upright(photos, to_solve(photos, graph.pictures, model, left_out))
    advance(1.0)
    return result


def adopt(photos: Sequence[Photo], colmap_folder: Path, advance: Advance) -> Solve:
    """The cameras of a COLMAP model as they are, with new tie points if any photo has too few."""
    given = read_cameras(photos, colmap_folder)
    if min(len(placed.seen) for placed in given.placed) < _ENOUGH_GIVEN_POINTS:
        given = _with_new_points([photos[placed.photo] for placed in given.placed], given, advance)
    advance(1.0)
    return given


def _place(photos: Sequence[Photo], graph: Graph, advance: Advance) -> Model | None:
    """Spends more on matching only while some photos do not connect."""

    def afresh() -> Model | None:
        return reconstruct(Model.empty(*guess_lenses(photos, graph), graph.tracks()), graph, advance)

    model = afresh()
    for remedy in (graph.widen, graph.slant, graph.slant_around, graph.slant):
        if not remedy(_nearest_missing(graph, model)):
            continue
        if model is not None:
            triangulate(grown := model.over(graph.tracks()), TOLERANCE)
            model = max(model, grow(grown, graph, advance), key=merit)
        if model is None or (graph.is_small and not model.placed.all()):
            model = max(filter(None, [model, afresh()]), key=merit, default=None)
    return model


def _nearest_missing(graph: Graph, model: Model | None) -> list[int]:
    """The photos that are not placed, as far as one round can take them; those next to placed ones first."""
    placed = np.zeros(len(graph.features), np.bool_) if model is None else model.placed
    missing = np.flatnonzero(~placed).tolist()
    return sorted(missing, key=lambda photo: -placed[graph.neighbours(photo)].sum())[:_RESCUED_AT_ONCE]


def _with_new_points(photos: Sequence[Photo], given: Solve, advance: Advance) -> Solve:
    """`photos` are the placed ones."""
    graph = Graph(photos, _within(advance, 0, 0.95))
    terms = [
        to_terms(given.lenses[p.lens], working_pixel(photo)) for p, photo in zip(given.placed, photos, strict=True)
    ]
    guesses = [LensGuess(row, picture.size, True) for row, picture in zip(terms, graph.pictures, strict=True)]
    model = Model.empty(guesses, np.arange(len(photos)), graph.tracks())
    model.poses[:], model.placed[:] = [placed.world_to_camera for placed in given.placed], True
    triangulate(model, _GIVEN_TOLERANCE)
    if graph.slant(np.flatnonzero(model.count_per_photo(model.inlier) < _ENOUGH_GIVEN_POINTS)[:_RESCUED_AT_ONCE]):
        triangulate(model := model.over(graph.tracks()), _GIVEN_TOLERANCE)
    if model.inlier.sum() < _ENOUGH_GIVEN_POINTS:
        raise InputError("The photos share nothing that fits the given cameras. Are these cameras for other photos?")
    found = to_solve(photos, graph.pictures, model, given.left_out)
    placed = [replace(new, photo=old.photo, lens=old.lens) for new, old in zip(found.placed, given.placed, strict=True)]
    return replace(found, lenses=given.lenses, placed=tuple(placed))


def _within(advance: Advance, start: float, stop: float) -> Advance:
    """Reports one step's progress as part of the whole, and never backwards."""
    furthest = 0.0

    def report(done: float) -> None:
        nonlocal furthest
        furthest = max(furthest, done)
        advance(start + (stop - start) * furthest)

    return report


def _why_none(graph: Graph) -> str:
    if not graph.matches:
        return "The photos share nothing that can be recognised. Each must overlap another by about half."
    return "The photos overlap too little, or were all taken from one spot. Take a step sideways between photos."


def _why_not(graph: Graph, model: Model, photo: int) -> str:
    neighbours = graph.neighbours(photo)
    if model.placed[neighbours].any():
        return "It shares too little with the placed photos to be placed with certainty."
    if neighbours:
        return "It matches only photos that were also left out, and may show another place."
    if len(graph.features[photo].xy) < _FEW_FEATURES:
        return "It is too plain, dark or blurred for anything in it to be recognised."
    return "It shares nothing that can be recognised with the other photos."
