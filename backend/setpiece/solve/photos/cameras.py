"""Photos to cameras and tie points. docs/cameras.md describes the method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.values import Photo, Solve
from ...errors import InputError
from ...events import Advance, within
from ...ingest.cameras.reading import read_cameras
from ...schema import LeftOut
from ..bundle.reconstruction import Reconstruction
from ..features.graph import Graph
from ..upright import stand_upright
from .adding import around, restored
from .doubts import doubts
from .finish import finish
from .lenses import guess_lenses
from .mapper import grow, reconstruct, score
from .outcome import to_solve
from .resect import TOLERANCE
from .triangulate import triangulate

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

    def afresh() -> Reconstruction | None:
        return reconstruct(Reconstruction.empty(*guess_lenses(photos, graph)).over(graph.tracks()), graph, mapping)

    recon = _place(afresh, graph, mapping) if graph.still < _MOSTLY_STILL else None
    if recon is None or (recon := finish(recon, graph.pictures)).placed.sum() < 2 or _only_subject_turned(graph, recon):
        raise InputError(_why_none(graph))
    result = stand_upright(photos, to_solve(photos, graph.pictures, recon, _left_out(photos, graph, recon)))
    if not any(photo.is_frame for photo in photos) and (found := doubts(recon)):
        result = replace(result, placed=tuple(replace(one, checked=False) for one in result.placed), doubts=found)
    advance(1.0)
    return result


def adopt(photos: Sequence[Photo], folder: Path, advance: Advance) -> Solve:
    """The cameras of a result or a COLMAP model as they are, and the other photos placed in their frame."""
    given = read_cameras(photos, folder)
    refused = {out.name for out in given.left_out}
    usable = [index for index, photo in enumerate(photos) if photo.name not in refused]
    if len(given.placed) < len(usable) or min(len(placed.seen) for placed in given.placed) < _ENOUGH_GIVEN_POINTS:
        among = replace(given, placed=tuple(replace(one, photo=usable.index(one.photo)) for one in given.placed))
        found = extended(among, [photos[index] for index in usable], advance)
        given = replace(found, placed=tuple(replace(one, photo=usable[one.photo]) for one in found.placed))
    advance(1.0)
    return given


def extended(given: Solve, photos: Sequence[Photo], advance: Advance) -> Solve:
    """With new tie points, and with the other photos as far as they can be placed."""
    graph, mapping = Graph(photos, within(advance, 0, _MATCHED)), within(advance, _MATCHED, _MAPPED)

    def grown() -> Reconstruction:
        triangulate(recon := around(given, photos, graph), _GIVEN_TOLERANCE)
        return grow(recon, graph, mapping)

    recon = _place(grown, graph, mapping) or grown()
    bare = recon.placed & (recon.count_per_camera(recon.inlier) < _ENOUGH_GIVEN_POINTS)
    if graph.slant(np.flatnonzero(bare)[:_RESCUED_AT_ONCE]):
        triangulate(recon := recon.over(graph.tracks()), _GIVEN_TOLERANCE)
    if recon.inlier.sum() < _ENOUGH_GIVEN_POINTS:
        raise InputError("The photos share nothing that fits the given cameras. Are these cameras for other photos?")
    if recon.free.any():
        recon = finish(recon, graph.pictures)
    return restored(given, to_solve(photos, graph.pictures, recon, (*given.left_out, *_left_out(photos, graph, recon))))


def _place(afresh: Callable[[], Reconstruction | None], graph: Graph, advance: Advance) -> Reconstruction | None:
    """Spends more on matching only while some photos do not connect."""
    recon = afresh()
    for remedy in (graph.widen, graph.slant, graph.slant_around, graph.slant):
        if not remedy(_nearest_missing(graph, recon)):
            continue
        if recon is not None:
            triangulate(grown := recon.over(graph.tracks()), TOLERANCE)
            recon = max(recon, grow(grown, graph, advance), key=score)
        if recon is None or (graph.is_small and not recon.placed.all()):
            recon = max(filter(None, [recon, afresh()]), key=score, default=None)
    return recon


def _nearest_missing(graph: Graph, recon: Reconstruction | None) -> list[int]:
    """The photos that are not placed, as far as one round can take them; those next to placed ones first."""
    placed = np.zeros(len(graph.features), np.bool_) if recon is None else recon.placed
    missing = np.flatnonzero(~placed).tolist()
    return sorted(missing, key=lambda photo: -placed[graph.neighbours(photo)].sum())[:_RESCUED_AT_ONCE]


def _only_subject_turned(graph: Graph, recon: Reconstruction) -> bool:
    """A far background keeps its place while a camera slides, but not while it turns."""
    turns = Rotation.from_matrix(recon.poses[recon.placed, :, :3])
    return graph.still > _PARTLY_STILL and (turns * turns[0].inv()).magnitude().max() > _LEAST_TURN


def _left_out(photos: Sequence[Photo], graph: Graph, recon: Reconstruction) -> list[LeftOut]:
    return [LeftOut(photos[photo].name, _why_not(graph, recon, photo)) for photo in np.flatnonzero(~recon.placed)]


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


def _why_not(graph: Graph, recon: Reconstruction, photo: int) -> str:
    neighbours = graph.neighbours(photo)
    if recon.placed[neighbours].any():
        return "It shares too little with the placed photos to be placed with certainty."
    if neighbours:
        return "It matches only photos that were also left out, and may show another place."
    if len(graph.features[photo].xy) < _FEW_FEATURES:
        return "It is too plain, dark or blurred for anything in it to be recognised."
    return "It shares nothing that can be recognised with the other photos."
