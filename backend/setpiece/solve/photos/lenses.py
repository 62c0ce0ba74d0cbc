"""Which photos share a lens, a first guess at each, and which of its terms the photos can tell."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ...camera.intrinsics import CX, CY, FOCAL, by_role
from ...camera.models.base import Role
from ...core.arrays import Float64, Int64
from ...core.values import Photo
from ..bundle.reconstruction import LensPrior
from ..features.detect import working_pixel
from ..features.graph import Graph
from ..features.matching import EPIPOLAR_ERROR
from ..features.pairs import Pair
from ..features.wide import pinhole

_FOCAL_TRIALS = np.linspace(-1.15, 1.65, 57)  # logarithms around the usual: 11 mm to 180 mm
_FOCAL_PAIRS, _WITNESS_PAIRS = 200, 20  # that estimate a focal length, and that check one
_FLAT = 0.8  # of a pair's matches fit one homography
_UNEQUAL = 0.02  # how far an essential matrix's two singular values may differ from noise alone
_FOCAL_HABIT = 0.1  # what a factor of e from the usual focal length costs, in shares of all pairs
_FALSE_FOCAL, _FALSE_COST = 0.4, 0.25  # EXIF is not believed if it is a factor of 1.5 off and fits that much worse


def guess_lenses(photos: Sequence[Photo], graph: Graph) -> tuple[list[LensPrior], Int64]:
    """One lens for each `lens_hint`, and each photo's index among them."""
    hints = [one.lens_hint + f" {one.focal_px}" * one.focal_locked + " 360" * one.is_sphere for one in photos]
    _, firsts, lens_of = np.unique(hints, return_index=True, return_inverse=True)
    priors = []
    for lens, first in enumerate(firsts):
        photo, size = photos[first], graph.pictures[first].size
        if first in graph.wide:
            priors.append(_wide_prior(photo, graph.wide[first].copy(), size))
            continue
        terms = pinhole(size)
        pairs = [pair for pair in graph.matches if lens_of[pair[0]] == lens_of[pair[1]] == lens]
        pairs = sorted(pairs, key=lambda pair: -len(graph.matches[pair].sites))[:_FOCAL_PAIRS]
        claim = np.log(photo.focal_px / working_pixel(photo)) if photo.focal_px else None
        believed = claim is not None and (photo.focal_locked or not _is_false(claim, terms, graph, pairs))
        terms[FOCAL] = claim if believed else terms[FOCAL] + _likeliest(_focal_costs(terms, graph, pairs))
        priors.append(LensPrior(terms, size, believed, photo.focal_locked))
    return priors, lens_of


def _wide_prior(photo: Photo, terms: Float64, size: tuple[float, float]) -> LensPrior:
    """EXIF gives a fisheye the focal length of a pinhole that is about as wide, so it is passed over."""
    if not by_role(terms, {Role.FOCAL: 1}).any():
        return LensPrior(terms, size, True, True)
    if photo.focal_locked and photo.focal_px:
        terms[FOCAL] = np.log(photo.focal_px / working_pixel(photo))
    return LensPrior(terms, size, photo.focal_locked, photo.focal_locked)


def _is_false(claim: float, terms: Float64, graph: Graph, pairs: Sequence[Pair]) -> bool:
    """Only pairs with relief can tell: a flat wall always looks like a panorama through a long lens."""

    def has_relief(pair: Pair) -> bool:
        first, second = graph.shared(*pair)
        return cv2.findHomography(first, second, cv2.RANSAC, EPIPOLAR_ERROR, maxIters=50)[1].mean() < _FLAT

    costs = _focal_costs(terms, graph, list(filter(has_relief, pairs[:_WITNESS_PAIRS])))
    claimed, best = claim - terms[FOCAL], _likeliest(costs)
    worse, better = np.interp([claimed, best], _FOCAL_TRIALS, costs)
    return abs(claimed - best) > _FALSE_FOCAL and worse > better + _FALSE_COST


def _likeliest(costs: Float64) -> float:
    return float(_FOCAL_TRIALS[np.argmin(costs + _FOCAL_HABIT * _FOCAL_TRIALS**2)])


def _focal_costs(terms: Float64, graph: Graph, pairs: Sequence[Pair]) -> Float64:
    """For each trial, how unlike essential matrices, whose singular values are equal, the pairs' come out."""
    if not (own := [graph.matches[pair] for pair in pairs]):
        return np.zeros(len(_FOCAL_TRIALS))
    calibrations = np.tile(np.eye(3), (len(_FOCAL_TRIALS), 1, 1, 1))
    calibrations[..., 0, 0] = calibrations[..., 1, 1] = np.exp(terms[FOCAL] + _FOCAL_TRIALS)[:, None]
    calibrations[..., :2, 2] = terms[[CX, CY]]
    essentials = calibrations.swapaxes(2, 3) @ np.array([matches.fundamental for matches in own]) @ calibrations
    singular = np.linalg.svd(essentials, compute_uv=False)
    unequal = 1 - singular[..., 1] / singular[..., 0]
    return np.average(unequal / (unequal + _UNEQUAL), axis=1, weights=[len(matches.sites) for matches in own])
