"""Growing a model from a first pair, several photos at a time."""

from __future__ import annotations

import numpy as np

from ...core.arrays import Int64
from ...core.threads import each
from ...events import Advance
from ..bundle.reconstruction import Reconstruction
from ..features.graph import Graph
from .adjusting import adjuster
from .resect import FEWEST_POINTS, SURE_POINTS, TOLERANCE, place_carefully, place_surely
from .seeds import FEWEST_SEED_POINTS, best_pair, rank_pairs, readings
from .triangulate import triangulate

_PAIRS_COMPARED = 5
_SEEDS = 3  # a small set is cheap enough to start again, and depends most on where it starts
_TRIAL_PHOTOS = 4  # each reading of a first pair grows this far before the best is kept
_CLOSE = 0.5  # working pixels: the error at which an observation earns half its score
_GROWTH = 1.4  # all cameras are adjusted each time their number has grown by this factor
_BATCH_SHARE = 0.5  # photos that see this share of what the best one sees are placed along with it


def reconstruct(empty: Reconstruction, graph: Graph, advance: Advance) -> Reconstruction | None:
    """The largest model that grows from a few different first pairs."""
    pairs, recons = rank_pairs(empty, graph), list[Reconstruction]()
    for _ in range(_SEEDS):
        if (pair := best_pair(empty, graph, pairs[:_PAIRS_COMPARED])) is None:
            pairs = pairs[_PAIRS_COMPARED:]
            continue
        pairs.remove(pair)
        if trials := list(filter(None, each(lambda seed: _try(seed, graph), readings(empty, graph, pair)))):
            recons.append(recon := grow(max(trials, key=_fit), graph, advance))
            if recon.placed.all() or (not graph.is_small and recon.placed.mean() >= 0.5):
                break
            if not graph.is_small:
                pairs = [pair for pair in pairs if not recon.placed[list(pair)].any()]
    return max(recons, key=score, default=None)


def score(recon: Reconstruction) -> tuple[int, float]:
    return int(recon.placed.sum()), _fit(recon)


def _fit(recon: Reconstruction) -> float:
    """The observations that fit closely, less the one and a half that any point can be made to fit."""
    tracks = recon.tracks.rows(recon.inlier)
    closeness = 1 / (1 + (recon.errors(tracks) * tracks.weight / _CLOSE) ** 2)
    return float(np.maximum(np.bincount(tracks.point, closeness) - 1.5, 0).sum())


def _try(seed: Reconstruction, graph: Graph) -> Reconstruction | None:
    settle(seed)
    if np.count_nonzero(seed.support) < FEWEST_SEED_POINTS:
        return None
    return grow(seed, graph, lambda done: None, _TRIAL_PHOTOS)


def grow(recon: Reconstruction, graph: Graph, advance: Advance, limit: float = np.inf) -> Reconstruction:
    """Places every photo that it can, or about `limit`. Takes over the model that it is given."""
    settled_at, refused_at = recon.placed.sum(), np.zeros(len(recon.placed), int)
    while recon.placed.sum() < limit:
        before = recon.placed.copy()
        offers = recon.count_per_camera((recon.support > 0)[recon.tracks.point]) * ~before
        recon = _place_next(recon, graph, offers, refused_at)
        new, count = recon.placed & ~before, recon.placed.sum()
        if not new.any() and count == settled_at:
            break
        seen = recon.tracks.seen_by(new)
        triangulate(recon, 2 * TOLERANCE, seen)
        if not new.any() or count >= min(_GROWTH * settled_at, limit):
            settle(recon)
            settled_at, refused_at[:] = count, 0
        else:
            adjuster(recon, moving=new).adjust(3, 1e-2)
            triangulate(recon, TOLERANCE, seen)
        advance(float(recon.placed.mean()))
    return recon


def settle(recon: Reconstruction, tolerance: float = TOLERANCE) -> None:
    """Adjusts everything, and then looks again at which observations fit."""
    adjuster(recon).adjust(20, 2e-3)
    triangulate(recon, tolerance)


def _place_next(recon: Reconstruction, graph: Graph, offers: Int64, refused_at: Int64) -> Reconstruction:
    """A batch of sure photos, or else one doubtful one. A photo is tried again only when it sees more points."""
    ranked = [int(p) for p in np.argsort(-offers, kind="stable") if offers[p] >= max(FEWEST_POINTS, refused_at[p] + 1)]
    best, room = 0, max(1, int(recon.placed.sum()) // 2)
    for photo in ranked:
        if offers[photo] < max(SURE_POINTS, _BATCH_SHARE * best) or not room:
            break
        if place_surely(recon, photo):
            best, room = max(best, offers[photo]), room - 1
    if not best:
        for photo in ranked:
            if grown := place_carefully(recon, graph, photo):
                return grown
            refused_at[photo] = offers[photo]
    return recon
