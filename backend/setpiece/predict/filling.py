"""Asks the model again, now with exact cameras, for the depth that the bundled network could not find."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ..camera.maps import UNKNOWN, DepthMap, Plate
from ..camera.view import View
from ..core.arrays import Floats
from ..core.paged import PagedList
from ..core.threads import each
from ..core.values import Solve
from ..events import Advance
from ..pretrained.chunks import PICTURE_SIDE, grid, sure_depth
from ..pretrained.corrections import CORRECTIONS, basis, depth_at, explains, fit_corrections, scatter
from ..pretrained.interface import Geometer, Guess
from .agreement import SURE
from .model_maps import UNSURE, filled, modelled
from .neighbours import plan
from .planes import flatten

_WANTING = 0.15  # of a map must be unsure for a call to be worth its time
_PICTURE_PIXELS = PICTURE_SIDE**2 // 2
_CONTEXT = 4  # photos in a call, at least
_SAMPLE_SIDE, _PROBE_SIDE, _VOTE_SIDE = 48, 24, 128  # of the grids on which depth is known, shared and tested
_SAMPLES = grid(_SAMPLE_SIDE, _SAMPLE_SIDE)
_FEWEST = 12  # known depths, to judge a map by
_FLAT = 0.02  # a miss that passes where the subject is flat
_MOST_BEFORE, _MOST_AFTER = 0.12, 0.025  # the miss of a map that is kept, before its correction and after
_KNOWN_ERROR, _NEIGHBOUR_ERROR = 0.02, 0.06  # neighbouring samples err alike, so these are larger than each one's
_MEETS = (0.15, 0.1, 0.06)  # in each round, two maps show one surface within this
_ERROR, _LONE_ERROR = 0.012, 0.003  # a lone map has no others to be averaged with, so it keeps its detail


@dataclass
class _Relief:
    """A plate's guess, what is known of its depth, and the correction so far."""

    plate: int
    view: View
    guess: Guess
    depth: Floats  # NaN where the model is unsure
    shares: Floats
    levels: Floats
    corrections: Floats = field(default_factory=lambda: np.zeros(CORRECTIONS))

    @property
    def misses(self) -> Floats:
        return self.levels - depth_at(self.depth, self.shares)

    def levels_at(self, shares: Floats) -> Floats:
        return depth_at(self.depth, shares) + basis(shares) @ self.corrections

    def points(self, side: int) -> Floats:
        """(side², 3) NaN where it has no depth."""
        depth = np.exp(self.levels_at(grid(side, side))).reshape(side, side)
        return self.view.resized(side, side).lift(depth).reshape(-1, 3)


def unsure(maps: Sequence[DepthMap]) -> list[int]:
    """The plates whose map is unsure in good part."""
    return [
        m.plate
        for m in maps
        if (~m.background & (~m.trusted | (m.error > UNSURE)) & (m.error < UNKNOWN)).mean() > _WANTING
    ]


def without_partner(plates: Sequence[Plate], solve: Solve) -> list[int]:
    """The plates that the bundled network has no other to match with."""
    plans = plan([plate.view for plate in plates], solve.points, [placed.seen for placed in solve.placed])
    return sorted(set(range(len(plates))) - {one.reference for one in plans})


@dataclass(frozen=True)
class Filling:
    plates: Sequence[Plate]
    solve: Solve
    maps: Sequence[DepthMap]  # the bundled network's
    wanted: Sequence[int]  # plates, in order
    pixels: int  # in a new map

    def run(self, model: Geometer, size: int, advance: Advance) -> Sequence[DepthMap]:
        """The maps with the wanted plates filled in, or as they were if the model disagrees with the known depth."""
        if not (new := PagedList(self._filled(model, size, advance))):
            return self.maps
        latest = {m.plate: (maps, slot) for maps in (self.maps, new) for slot, m in enumerate(maps)}
        result = PagedList(latest[plate][0][latest[plate][1]] for plate in sorted(latest))
        return flatten(result) if len(result) > 1 else result

    def _filled(self, model: Geometer, size: int, advance: Advance) -> Iterator[DepthMap]:
        slots, before = {m.plate: slot for slot, m in enumerate(self.maps)}, list[_Relief]()
        chunks = np.array_split(self.wanted, -(-len(self.wanted) // size))
        for done, own in enumerate(chunks):
            steps = np.abs(np.subtract.outer(range(len(self.plates)), own)).min(axis=1)
            plates = {
                i: self.plates[i] for i in sorted(steps.argsort(kind="stable")[: max(len(own), _CONTEXT)].tolist())
            }
            bundled = {index: self.maps[slots[index]] for index in plates if index in slots}
            pictures = list(each(lambda plate: plate.read(plate.view.within(_PICTURE_PIXELS)), plates.values()))
            guesses = model.predict(
                [p.pixels for p in pictures], [p.view for p in pictures] if len(plates) > 1 else None
            )
            reliefs = [
                _relief(index, plate, guess, self.solve, bundled.get(index))
                for (index, plate), guess in zip(plates.items(), guesses, strict=True)
            ]
            before = reliefs = _aligned(reliefs, before)
            if not reliefs and not done:  # a model that is wrong about these is not worth asking about the rest
                return
            for one in reliefs:
                if one.plate in own:
                    others = [other for other in reliefs if other is not one]
                    yield _map(one, others, plates[one.plate], bundled.get(one.plate), self.pixels)
            advance((done + 1) / len(chunks))


def _seen_in(view: View, points: Floats) -> tuple[Floats, Floats]:
    """Shares of its sides and logarithms of depth; NaN behind it."""
    xy, depth = view.project(points)
    depth = np.where(depth > 0, depth, np.nan)
    return xy / [view.width, view.height] + 0 * depth[:, None], np.log(depth)


def _relief(index: int, plate: Plate, guess: Guess, solve: Solve, bundled: DepthMap | None) -> _Relief:
    shares, levels = _seen_in(plate.view, solve.points[solve.placed[index].seen])
    if bundled:
        sure = depth_at(np.where(bundled.trusted & (bundled.error < SURE), bundled.depth, np.nan), _SAMPLES)
        shares, levels = np.vstack([shares, _SAMPLES]), np.append(levels, sure)
    depth = sure_depth(guess)
    known = np.isfinite(levels - depth_at(depth, shares))
    return _Relief(index, plate.view, guess, depth, shares[known], levels[known])


def _aligned(reliefs: list[_Relief], before: list[_Relief]) -> list[_Relief]:
    """Those that agree with what is known, each corrected to that and then to meet its neighbours."""
    judged = [relief for relief in reliefs if len(relief.levels) >= _FEWEST]
    if not explains([one.levels for one in judged], [one.misses for one in judged], _FLAT):
        return []
    scale, kept = np.median([np.median(one.misses) for one in judged]), []
    for one in reliefs:
        one.corrections[0] = scale
        if len(one.levels) >= _FEWEST:
            one.corrections = fit_corrections(one.shares, one.misses, _KNOWN_ERROR)
            if scatter(one.misses) > _MOST_BEFORE or scatter(one.levels - one.levels_at(one.shares)) > _MOST_AFTER:
                continue
        kept.append(one)
    for slack in _MEETS if len(kept + before) > 1 else ():
        points = {id(one): one.points(_PROBE_SIDE) for one in kept + before}
        for one in kept:
            shares, levels = _seen_in(one.view, np.vstack([own for key, own in points.items() if key != id(one)]))
            if (meet := np.abs(levels - one.levels_at(shares)) < slack).any():
                errors = np.repeat([_KNOWN_ERROR, _NEIGHBOUR_ERROR], [len(one.levels), meet.sum()])
                misses = np.append(one.misses, levels[meet] - depth_at(one.depth, shares[meet]))
                one.corrections = fit_corrections(np.vstack([one.shares, shares[meet]]), misses, errors)
                points[id(one)] = one.points(_PROBE_SIDE)
    return kept


def _map(relief: _Relief, others: list[_Relief], plate: Plate, bundled: DepthMap | None, pixels: int) -> DepthMap:
    view = bundled.view if bundled else plate.view.within(pixels, 2)
    bend = (basis(_SAMPLES) @ relief.corrections).reshape(_SAMPLE_SIDE, -1).astype(np.float32)
    depth = relief.guess.depth * np.exp(cv2.resize(bend, relief.depth.shape[::-1], interpolation=cv2.INTER_CUBIC))
    points, votes = relief.points(_VOTE_SIDE), np.zeros(_VOTE_SIDE**2, np.float32)
    for other in others:  # for the point where it has the same surface, and against where it sees through
        shares, levels = _seen_in(other.view, points)
        gap = other.levels_at(shares) - levels
        votes += np.where(np.abs(gap) < _MEETS[-1], 1, np.where(gap > _MEETS[0], -1, 0))
    backed = cv2.resize(cv2.medianBlur(votes.reshape(_VOTE_SIDE, -1), 5), (view.width, view.height))
    own = modelled(relief.plate, view, depth, np.isfinite(relief.depth), _ERROR if others else _LONE_ERROR)
    own.trusted[backed < -0.5] = False
    return (filled(bundled, own, backed > 0.5) if bundled else own).without(plate.ignored(view))
