"""Growing a model from a first pair, several photos at a time."""

from __future__ import annotations

import numpy as np

from ..core.threads import each
from ..core.values import Array
from ..events import Advance
from .bundle import Bundle
from .graph import Graph
from .lenses import basic_leeway
from .model import Model
from .resect import FEWEST_POINTS, SOFTNESS, SURE_POINTS, TOLERANCE, place_carefully, place_surely
from .seeds import FEWEST_SEED_POINTS, best_pair, rank_pairs, readings
from .triangulate import triangulate

_PAIRS_COMPARED = 5
_SEEDS = 3  # a small set is cheap enough to start again, and depends most on where it starts
_TRIAL_PHOTOS = 4  # each reading of a first pair grows this far before the best is kept
_CLOSE = 0.5  # working pixels: the error at which a sighting earns half its merit
_GROWTH = 1.4  # all cameras are adjusted each time their number has grown by this factor
_BATCH_SHARE = 0.5  # photos that see this share of what the best one sees are placed along with it


def reconstruct(empty: Model, graph: Graph, advance: Advance) -> Model | None:
    """The largest model that grows from a few different first pairs."""
    pairs, models = rank_pairs(empty, graph), list[Model]()
    for _ in range(_SEEDS):
        if (pair := best_pair(empty, graph, pairs[:_PAIRS_COMPARED])) is None:
            pairs = pairs[_PAIRS_COMPARED:]
            continue
        pairs.remove(pair)
        if trials := list(filter(None, each(lambda seed: _try(seed, graph), readings(empty, graph, pair)))):
            models.append(model := grow(max(trials, key=_fit), graph, advance))
            if model.placed.all() or (not graph.is_small and model.placed.mean() >= 0.5):
                break
            if not graph.is_small:
                pairs = [pair for pair in pairs if not model.placed[list(pair)].any()]
    return max(models, key=merit, default=None)


def merit(model: Model) -> tuple[int, float]:
    return int(model.placed.sum()), _fit(model)


def _fit(model: Model) -> float:
    """The sightings that fit closely, less the one and a half that any point can be made to fit."""
    tracks = model.tracks.rows(model.inlier)
    closeness = 1 / (1 + (model.errors(tracks) * tracks.weight / _CLOSE) ** 2)
    return float(np.maximum(np.bincount(tracks.track, closeness) - 1.5, 0).sum())


def _try(seed: Model, graph: Graph) -> Model | None:
    settle(seed)
    if np.count_nonzero(seed.support) < FEWEST_SEED_POINTS:
        return None
    return grow(seed, graph, lambda done: None, _TRIAL_PHOTOS)


def grow(model: Model, graph: Graph, advance: Advance, limit: float = np.inf) -> Model:
    """Places every photo that it can, or about `limit`. Takes over the model that it is given."""
    settled_at, refused_at = model.placed.sum(), np.zeros(len(model.placed), int)
    while model.placed.sum() < limit:
        before = model.placed.copy()
        offers = model.count_per_photo((model.support > 0)[model.tracks.track]) * ~before
        model = _place_next(model, graph, offers, refused_at)
        new, count = model.placed & ~before, model.placed.sum()
        if not new.any() and count == settled_at:
            break
        seen = model.seen_by(new)
        triangulate(model, 2 * TOLERANCE, seen)
        if not new.any() or count >= min(_GROWTH * settled_at, limit):
            settle(model)
            settled_at, refused_at[:] = count, 0
        else:
            Bundle(model, basic_leeway(model, new), SOFTNESS, new).adjust(3, 1e-2)
            triangulate(model, TOLERANCE, seen)
        advance(float(model.placed.mean()))
    return model


def settle(model: Model, tolerance: float = TOLERANCE) -> None:
    """Adjusts everything, and then looks again at which sightings fit."""
    Bundle(model, basic_leeway(model), SOFTNESS).adjust(20, 2e-3)
    triangulate(model, tolerance)


def _place_next(model: Model, graph: Graph, offers: Array, refused_at: Array) -> Model:
    """A batch of sure photos, or else one doubtful one. A photo is tried again only when it sees more points."""
    ranked = [int(p) for p in np.argsort(-offers, kind="stable") if offers[p] >= max(FEWEST_POINTS, refused_at[p] + 1)]
    best, room = 0, max(1, int(model.placed.sum()) // 2)
    for photo in ranked:
        if offers[photo] < max(SURE_POINTS, _BATCH_SHARE * best) or not room:
            break
        if place_surely(model, photo):
            best, room = max(best, offers[photo]), room - 1
    if not best:
        for photo in ranked:
            if grown := place_carefully(model, graph, photo):
                return grown
            refused_at[photo] = offers[photo]
    return model
