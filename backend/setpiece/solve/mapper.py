"""Growing a model from a first pair, several photos at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..core.values import Array
from ..events import Advance
from .bundle import Bundle
from .graph import Graph
from .lenses import basic_leeway
from .model import Model
from .pairs import Pair
from .resect import FEWEST_POINTS, SOFTNESS, SURE_POINTS, TOLERANCE, place_carefully, place_surely
from .triangulate import triangulate
from .twoview import parallax, pixel_angle, rays, relative_pose

_AMPLE_PARALLAX = 12.0  # working pixels; more does not make a better first pair
_LEAST_PARALLAX = 0.7  # less is noise and distortion
_AMPLE_ANGLE = math.radians(10)
_SEEDS_COMPARED = 5
_FEWEST_SEED_POINTS = 20
_SEEDS = 3  # a small set is cheap enough to start again, and depends most on where it starts
_GROWTH = 1.4  # all cameras are adjusted each time their number has grown by this factor
_BATCH_SHARE = 0.5  # photos that see this share of what the best one sees are placed along with it


def reconstruct(empty: Model, graph: Graph, advance: Advance) -> Model | None:
    """The largest model that grows from a few different first pairs."""
    pairs, models = _rank_pairs(empty, graph), list[Model]()
    for _ in range(_SEEDS):
        seeds = [seed for pair in pairs[:_SEEDS_COMPARED] if (seed := _seed(empty, graph, pair))]
        if not seeds:
            pairs = pairs[_SEEDS_COMPARED:]
            continue
        seed = max(seeds, key=_seed_strength)
        taken = seed.placed.copy()
        settle(seed)
        if np.count_nonzero(seed.support) >= _FEWEST_SEED_POINTS:
            models.append(model := grow(seed, graph, advance))
            if model.placed.all() or (not graph.is_small and model.placed.mean() >= 0.5):
                break
            taken |= model.placed & (not graph.is_small)
        pairs = [pair for pair in pairs if not taken[list(pair)].all()]
    return max(models, key=merit, default=None)


def merit(model: Model) -> tuple[int, int]:
    return int(model.placed.sum()), int(model.inlier.sum())


def grow(model: Model, graph: Graph, advance: Advance) -> Model:
    """Places every photo that it can. Takes over the model that it is given."""
    settled_at, refused_at = model.placed.sum(), np.zeros(len(model.placed), int)
    while True:
        before = model.placed.copy()
        offers = model.count_per_photo((model.support > 0)[model.tracks.track]) * ~before
        model = _place_next(model, graph, offers, refused_at)
        new, count = model.placed & ~before, model.placed.sum()
        if not new.any() and count == settled_at:
            return model
        seen = model.seen_by(new)
        triangulate(model, 2 * TOLERANCE, seen)
        if not new.any() or count >= _GROWTH * settled_at:
            settle(model)
            settled_at, refused_at[:] = count, 0
        else:
            Bundle(model, basic_leeway(model, new), SOFTNESS, new).adjust(3, 1e-2)
            triangulate(model, TOLERANCE, seen)
        advance(float(model.placed.mean()))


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


def _rank_pairs(model: Model, graph: Graph) -> Sequence[Pair]:
    scores = {}
    for pair in graph.matches:
        first, second = _pair_rays(model, graph, pair)
        if (pixels := parallax(first, second) / pixel_angle(model, pair[0])) > _LEAST_PARALLAX:
            scores[pair] = len(first) * min(1, pixels / _AMPLE_PARALLAX) ** 2
    return sorted(scores, key=lambda pair: (-scores[pair], pair))


def _pair_rays(model: Model, graph: Graph, pair: Pair) -> tuple[Array, Array]:
    first, second = graph.shared(*pair)
    return rays(model, pair[0], first), rays(model, pair[1], second)


def _seed(empty: Model, graph: Graph, pair: Pair) -> Model | None:
    pose = relative_pose(*_pair_rays(empty, graph, pair), pixel_angle(empty, pair[0]))
    if pose is None:
        return None
    model = empty.copy()
    model.poses[pair[1]], model.placed[list(pair)] = pose, True
    triangulate(model, TOLERANCE, model.seen_by(model.placed))
    return model if np.count_nonzero(model.support) >= _FEWEST_SEED_POINTS else None


def _seed_strength(model: Model) -> float:
    """Its points, each counting by the angle between its rays and twice if a third photo sees it."""
    known = model.support > 0
    first, second = (model.points[known] - centre for centre in model.centres[model.placed])
    angles = np.arctan2(np.linalg.norm(np.cross(first, second), axis=1), (first * second).sum(axis=1))
    return float(np.minimum(angles / _AMPLE_ANGLE, 1) @ (1 + (np.diff(model.tracks.starts)[known] > 2)))
