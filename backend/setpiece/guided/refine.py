"""From proposed cameras to exact ones: lock pairs of photos, adjust all together, and match again more finely."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..events import Advance
from ..solve.pairs import Pair
from .adjust import Linked
from .layers import FINE, MIDDLE
from .pairing import CLOSE, Evidence, Matcher
from .rig import Rig

_ROUNDS, _SETTLING, _FINE_ROUNDS = 4, 2, 3
_AMPLE = 2  # pairs for each photo, past which only a pair that joins two groups is worth a wide search
_FIRM = 20  # matches that hold in the weakest direction, for a pair to count towards that
_FAILURES = 4  # in a round, before a photo that has locked nothing is given up


def refine(matcher: Matcher, advance: Advance) -> tuple[Rig, dict[Pair, Evidence]]:
    """Nearly exact cameras, and what each pair that should overlap says of them, with its finest matches."""
    rig, seen = matcher.proposed, dict[Pair, Evidence]()
    for turn in range(_ROUNDS):
        overlaps = matcher.overlaps(rig)
        if not (locked := _locks(matcher, rig, overlaps, seen, turn)):
            if seen:  # the next round searches with other luck
                continue
            break
        rig = matcher.adjusted(rig, agreed(seen | locked), overlaps, 2 * CLOSE if turn else 0, 7)
        advance(0.7 - 0.4 / 2**turn)
        rig, seen = _followed(matcher, rig, MIDDLE, [*agreed(seen | locked)])
        advance(0.7 - 0.2 / 2**turn)
    for _ in range(_SETTLING):  # a match on an edge holds only near where it was found, so the cameras creep
        rig, seen = _followed(matcher, rig, MIDDLE, [*agreed(seen)])
    advance(0.8)
    for turn in range(_FINE_ROUNDS):
        rig = matcher.adjusted(rig, agreed(seen), seen, CLOSE, 3) if turn else rig
        for pair, evidence in seen.items():  # a blurred photo has nothing finer, and keeps the matches that it has
            if evidence.agrees and (fine := matcher.follow(rig, pair, FINE)).agrees:
                evidence.links.update(fine.links)
    return rig, seen


def agreed(seen: Mapping[Pair, Evidence]) -> Linked:
    return {way: links for evidence in seen.values() if evidence.agrees for way, links in evidence.links.items()}


def _followed(matcher: Matcher, rig: Rig, level: int, known: list[Pair]) -> tuple[Rig, dict[Pair, Evidence]]:
    pairs = sorted({*matcher.overlaps(rig), *(pair for pair in known if pair[0] < pair[1])})
    seen = {pair: matcher.follow(rig, pair, level) for pair in pairs}
    return matcher.adjusted(rig, agreed(seen), pairs, CLOSE, 3), seen


def _locks(
    matcher: Matcher, rig: Rig, overlaps: Mapping[Pair, float], seen: Mapping[Pair, Evidence], seed: int
) -> dict[Pair, Evidence]:
    """Wide searches where they are needed: photo by photo, which keeps few in memory, and its best partners first."""
    groups, firm, failed = DisjointSet(range(len(rig.photos))), Counter[int](), Counter[int]()
    for camera in np.flatnonzero(rig.held):
        groups.merge(int(camera), int(rig.held.argmax()))
        firm[int(camera)] = _AMPLE

    def note(pair: Pair, evidence: Evidence) -> None:
        if np.linalg.eigvalsh(evidence.pinned)[0] >= _FIRM:
            groups.merge(*pair)
            firm.update(pair)

    for pair, evidence in seen.items():
        if evidence.agrees:
            note(pair, evidence)
    waiting = {pair for pair in overlaps if not (pair in seen and seen[pair].agrees)}
    locked: dict[Pair, Evidence] = {}
    for joining in (False, True):
        for pair in sorted(waiting, key=lambda pair: (pair[1] // 8, -overlaps[pair], pair)):
            needed = not groups.connected(*pair) if joining else min(firm[one] for one in pair) < _AMPLE
            if not needed or any(failed[one] >= _FAILURES and not firm[one] for one in pair):
                continue
            waiting.remove(pair)
            if found := matcher.lock(rig, pair, seed):
                note(pair, locked.setdefault(pair, found))
            else:
                failed.update(pair)
    return locked
