"""Photos to cameras and tie points. docs/cameras.md describes the method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.values import Photo, Solve
from ..errors import InputError
from ..events import Advance, within
from ..schema import LeftOut
from .adding import around, restored
from .finish import finish
from .given import read_cameras
from .graph import Graph
from .lenses import guess_lenses
from .mapper import grow, merit, reconstruct
from .model import Model
from .outcome import to_solve
from .resect import TOLERANCE
from .triangulate import triangulate
from .upright import stand_upright

_MATCHED, _MAPPED = 0.65, 0.85  # shares of the time
_RESCUED_AT_ONCE = 12  # photos a round; slanted features take ten times as long to match
_FEW_FEATURES = 100
_ENOUGH_GIVEN_POINTS = 30  # in every photo, for a depth range and neighbours
_GIVEN_TOLERANCE = 2 * TOLERANCE  # cameras from a headset or a phone are a few pixels off
_PARTLY_STILL, _MOSTLY_STILL = 0.25, 0.6  # shares of the frame; less is a watermark or the rim of a table
_LEAST_TURN = 0.02  # radians


def solve(photos: Sequence[Photo], advance: Advance) -> Solve:
    """Cameras for as many of the photos as can be placed with certainty, in an upright frame."""
    if len(photos) < 2:
        raise InputError("Cameras cannot be solved from one photo. Give at least two, taken a step apart.")
    graph, mapping = Graph(photos, within(advance, 0, _MATCHED)), within(advance, _MATCHED, _MAPPED)

    def afresh() -> Model | None:
        return reconstruct(Model.empty(*guess_lenses(photos, graph), graph.tracks()), graph, mapping)

    model = _place(afresh, graph, mapping) if graph.still < _MOSTLY_STILL else None
    if model is None or (model := finish(model, graph.pictures)).placed.sum() < 2 or _only_subject_turned(graph, model):
        raise InputError(_why_none(graph))
    result = stand_upright(photos, to_solve(photos, graph.pictures, model, _left_out(photos, graph, model)))
    advance(1.0)
    return result


def adopt(photos: Sequence[Photo], folder: Path, advance: Advance) -> Solve:
    """The cameras of a result or a COLMAP model as they are, and the other photos placed in their frame."""
    given = read_cameras(photos, folder)
    refused = {out.name for out in given.left_out}
    usable = [index for index, photo in enumerate(photos) if photo.name not in refused]
    if len(given.placed) < len(usable) or min(len(placed.seen) for placed in given.placed) < _ENOUGH_GIVEN_POINTS:
        among = replace(given, placed=tuple(replace(one, photo=usable.index(one.photo)) for one in given.placed))
        found = _extended(among, [photos[index] for index in usable], advance)
        given = replace(found, placed=tuple(replace(one, photo=usable[one.photo]) for one in found.placed))
    advance(1.0)
    return given


def _extended(given: Solve, photos: Sequence[Photo], advance: Advance) -> Solve:
    """With new tie points, and with the other photos as far as they can be placed."""
    graph, mapping = Graph(photos, within(advance, 0, _MATCHED)), within(advance, _MATCHED, _MAPPED)

    def grown() -> Model:
        triangulate(model := around(given, photos, graph), _GIVEN_TOLERANCE)
        return grow(model, graph, mapping)

    model = _place(grown, graph, mapping) or grown()
    bare = model.placed & (model.count_per_photo(model.inlier) < _ENOUGH_GIVEN_POINTS)
    if graph.slant(np.flatnonzero(bare)[:_RESCUED_AT_ONCE]):
        triangulate(model := model.over(graph.tracks()), _GIVEN_TOLERANCE)
    if model.inlier.sum() < _ENOUGH_GIVEN_POINTS:
        raise InputError("The photos share nothing that fits the given cameras. Are these cameras for other photos?")
    if model.free.any():
        model = finish(model, graph.pictures)
    return restored(given, to_solve(photos, graph.pictures, model, (*given.left_out, *_left_out(photos, graph, model))))


def _place(afresh: Callable[[], Model | None], graph: Graph, advance: Advance) -> Model | None:
    """Spends more on matching only while some photos do not connect."""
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


def _only_subject_turned(graph: Graph, model: Model) -> bool:
    """A far background keeps its place while a camera slides, but not while it turns."""
    turns = Rotation.from_matrix(model.poses[model.placed, :, :3])
    return graph.still > _PARTLY_STILL and (turns * turns[0].inv()).magnitude().max() > _LEAST_TURN


def _left_out(photos: Sequence[Photo], graph: Graph, model: Model) -> list[LeftOut]:
    return [LeftOut(photos[photo].name, _why_not(graph, model, photo)) for photo in np.flatnonzero(~model.placed)]


def _why_none(graph: Graph) -> str:
    if graph.still > _PARTLY_STILL:
        return (
            "The photos were all taken from one spot: their background does not move. If the subject is on a "
            "turntable, mask the background with --masks, or use a plain backdrop. Otherwise walk around it."
        )
    if not graph.matches:
        return "The photos share nothing that can be recognised. Each must overlap another by about half."
    return (
        "The photos overlap too little, were all taken from one spot, or show only something flat from straight ahead. "
        "Take a step sideways between photos, and turn towards the subject."
    )


def _why_not(graph: Graph, model: Model, photo: int) -> str:
    neighbours = graph.neighbours(photo)
    if model.placed[neighbours].any():
        return "It shares too little with the placed photos to be placed with certainty."
    if neighbours:
        return "It matches only photos that were also left out, and may show another place."
    if len(graph.features[photo].xy) < _FEW_FEATURES:
        return "It is too plain, dark or blurred for anything in it to be recognised."
    return "It shares nothing that can be recognised with the other photos."
