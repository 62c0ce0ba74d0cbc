"""From proposed cameras to exact ones: lock pairs of photos, adjust all together, and match again more finely."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ...core.threads import each
from ...events import Advance
from ..features.pairs import Pair
from .adjust import Linked
from .cameras import DepthCameras
from .layers import FINE, MIDDLE
from .pairing import CLOSE, Matcher, PairEvidence

_ROUNDS, _SETTLING = 4, 3
_SETTLED = 0.002  # radians that a round turns any pair's cameras against each other
_AMPLE = 2  # pairs for each photo, past which only a pair that joins two groups is worth a wide search
_FIRM = 20  # matches that hold in the weakest direction, for a pair to count towards that
_FAILURES = 4  # in a round, before a photo that has locked nothing is given up


def refine(matcher: Matcher, advance: Advance) -> tuple[DepthCameras, dict[Pair, PairEvidence]]:
    """Nearly exact cameras, and what each pair that should overlap says of them, with its finest matches."""
    recon, seen = matcher.proposed, dict[Pair, PairEvidence]()
    for turn in range(_ROUNDS):
        overlaps = matcher.overlaps(recon)
        if not (locked := _locks(matcher, recon, overlaps, seen, turn)):
            if seen and not _is_joined(seen, len(recon.photos)):  # the next round searches with other luck
                continue
            break
        recon = matcher.adjusted(recon, agreed(seen | locked), overlaps, 2 * CLOSE if turn else 0, 7)
        advance(0.7 - 0.4 / 2**turn)
        recon, seen = _followed(matcher, recon, MIDDLE, [*agreed(seen | locked)])
        advance(0.7 - 0.2 / 2**turn)
    for _ in range(_SETTLING):  # a match on an edge holds only near where it was found, so the cameras creep
        before, (recon, seen) = recon, _followed(matcher, recon, MIDDLE, [*agreed(seen)])
        if _has_settled(before, recon, seen):
            break
    advance(0.8)
    for _ in range(_SETTLING):
        pairs = [pair for pair, evidence in seen.items() if evidence.agrees]
        for pair, fine in zip(pairs, each(partial(matcher.follow, recon, level=FINE), pairs), strict=True):
            if fine.agrees:  # a blurred photo has nothing finer, and keeps the matches that it has
                seen[pair].links.update(fine.links)
        before, recon = recon, matcher.adjusted(recon, agreed(seen), seen, CLOSE, 3)
        if _has_settled(before, recon, seen):
            break
    return recon, seen


def _is_joined(seen: Mapping[Pair, PairEvidence], count: int) -> bool:
    return len({camera for way in agreed(seen) for camera in way}) == count


def _has_settled(before: DepthCameras, after: DepthCameras, pairs: Iterable[Pair]) -> bool:
    turns = before.poses[..., :3].swapaxes(1, 2) @ after.poses[..., :3]
    return all(np.abs(turns[one] - turns[other]).max() < _SETTLED for one, other in pairs)


def agreed(seen: Mapping[Pair, PairEvidence]) -> Linked:
    return {way: links for evidence in seen.values() if evidence.agrees for way, links in evidence.links.items()}


def _followed(
    matcher: Matcher, recon: DepthCameras, level: int, known: list[Pair]
) -> tuple[DepthCameras, dict[Pair, PairEvidence]]:
    pairs = sorted({*matcher.overlaps(recon), *(pair for pair in known if pair[0] < pair[1])})
    seen = dict(zip(pairs, each(partial(matcher.follow, recon, level=level), pairs), strict=True))
    return matcher.adjusted(recon, agreed(seen), pairs, CLOSE, 3), seen


def _locks(
    matcher: Matcher, recon: DepthCameras, overlaps: Mapping[Pair, float], seen: Mapping[Pair, PairEvidence], seed: int
) -> dict[Pair, PairEvidence]:
    """Wide searches where they are needed: photo by photo, which keeps few in memory, and its best partners first."""
    groups, firm, failed = DisjointSet(range(len(recon.photos))), Counter[int](), Counter[int]()
    for camera in np.flatnonzero(recon.held):
        groups.merge(int(camera), int(recon.held.argmax()))
        firm[int(camera)] = _AMPLE

    def note(pair: Pair, evidence: PairEvidence) -> None:
        if np.linalg.eigvalsh(evidence.pinned)[0] >= _FIRM:
            groups.merge(*pair)
            firm.update(pair)

    for pair, evidence in seen.items():
        if evidence.agrees:
            note(pair, evidence)
    waiting = {pair for pair in overlaps if not (pair in seen and seen[pair].agrees)}
    locked: dict[Pair, PairEvidence] = {}
    for joining in (False, True):
        for pair in sorted(waiting, key=lambda pair: (pair[1] // 8, -overlaps[pair], pair)):
            needed = not groups.connected(*pair) if joining else min(firm[one] for one in pair) < _AMPLE
            if not needed or any(failed[one] >= _FAILURES and not firm[one] for one in pair):
                continue
            waiting.remove(pair)
            if found := matcher.lock(recon, pair, seed):
                note(pair, locked.setdefault(pair, found))
            else:
                failed.update(pair)
    return locked
