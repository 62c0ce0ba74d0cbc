"""From placed photos to exact cameras: patches, the lens terms that they support, and one last adjustment."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.values import Array
from .align import aligned
from .bundle import Bundle
from .features import Picture
from .lenses import basic_leeway
from .mapper import settle
from .model import Model
from .optics import ASPECT, CX, CY, FOCAL, K1, K2, P1, P2, TERMS
from .resect import TOLERANCE
from .triangulate import triangulate

_SOFTNESS, _TOLERANCE = 3.0, 8.0  # in expected errors
_LOOP_TOLERANCE = 3 * TOLERANCE  # lets the two ends of a loop find each other
_FEWEST_SIGHTINGS = 12  # for a photo to stay placed
_EXTRAS = ({K2: 0.3}, {CX: 30.0, CY: 30.0}, {P1: 0.01, P2: 0.01, ASPECT: 0.01})  # tried in turn, with their leeway
_GAIN = 0.03  # of a lens's cost; spare terms win up to 2% just by soaking up rolling shutter and focus breathing
_VAGUEST = 2.5  # working pixels that a term's standard deviation may move the frame's corner
_TIGHTER = 0.3  # weights now count in expected errors, which are about this many working pixels
_LOOSEST = math.radians(1)  # deviation of a turn between neighbours; true errors run up to ten times higher
_ZOOM_PHOTOS = 4
_ZOOM_GAIN = 0.2  # of the cost, for a focal length for each photo; with one true lens they win up to 7%
_CROP_GAIN = 0.4  # for a principal point each as well
_LEAST_CROP = 0.04  # of the long side. A stabiliser shifts the centre by less, which is hard to tell from a turn
_CROP_LEEWAY = 100.0  # working pixels


def finish(model: Model, pictures: Sequence[Picture]) -> Model:
    triangulate(model, _LOOP_TOLERANCE)
    settle(model)
    if not model.inlier.any():  # the parallax was distortion
        return replace(model, placed=np.zeros_like(model.placed))
    model = aligned(model, pictures)
    Bundle(model, _leeway(model), _SOFTNESS).adjust(4)
    unexplained = np.median(model.errors(model.tracks))  # no patch is more exact than the camera model
    model.tracks = replace(model.tracks, weight=1 / np.hypot(1 / model.tracks.weight, unexplained))
    Bundle(model, _leeway(model), _SOFTNESS).adjust(6)
    model, leeway = _calibrated(model)
    triangulate(model, _TOLERANCE)
    while model.free.any() and (doubtful := _doubtful(model, leeway)).any():
        model.placed &= ~doubtful
        triangulate(model, _TOLERANCE)
    if model.free.any():
        Bundle(model, leeway, _SOFTNESS).adjust(10, 1e-4)
    return model


def _leeway(model: Model) -> Array:
    return basic_leeway(model) * _TIGHTER


def _doubtful(model: Model, leeway: Array) -> Array:
    """(photos,) bool: the placed photos that have few sightings, or that could be turned without harm to the fit."""
    doubtful = model.free & (model.count_per_photo(model.inlier) < _FEWEST_SIGHTINGS)
    if not doubtful.any():
        deviations = Bundle(model, leeway, _SOFTNESS).turn_deviations()
        if not model.fixed:
            np.fill_diagonal(deviations, np.inf)
        doubtful[model.free] = deviations.min(axis=1) > _LOOSEST
    return doubtful


def _calibrated(basic: Model) -> tuple[Model, Array]:
    """The model with the lenses that its photos call for, and the leeway of their terms."""
    model, leeway, count = basic, _leeway(basic), basic.placed.sum()
    for extra in _EXTRAS if count > 2 else ():
        model, leeway = _with_terms(model, leeway, extra)
    return (_with_own_lenses(basic, model) if count >= _ZOOM_PHOTOS else None) or (model, leeway)


def _with_own_lenses(basic: Model, rival: Model) -> tuple[Model, Array] | None:
    """A lens for each photo, if that fits far better: photos do not say that they were zoomed or cropped."""
    zoomed = basic.copy()
    for photo in np.flatnonzero(basic.free & ~basic.locked[basic.lens_of]):
        if (zoomed.lens_of[zoomed.placed] == zoomed.lens_of[photo]).sum() > 1:
            zoomed.give_own_lens(photo)
    if len(zoomed.lenses) == len(basic.lenses):
        return None
    cropped, plain, wide = zoomed.copy(), _leeway(zoomed), _leeway(zoomed)
    wide[:, [CX, CY]] = _CROP_LEEWAY
    bundle = Bundle(cropped, wide * (np.arange(TERMS) != K1), _SOFTNESS)
    bundle.adjust(3, 1e-2)
    if bundle.losses(cropped).sum() > (1 - _ZOOM_GAIN) * (shared := bundle.losses(rival).sum()):
        return None
    Bundle(zoomed, plain * (np.arange(TERMS) == FOCAL), _SOFTNESS).adjust(3, 1e-2)
    if zooms := bundle.losses(zoomed).sum() < (1 - _ZOOM_GAIN) * shared:
        shared = Bundle(zoomed, plain, _SOFTNESS).adjust(10)
    if Bundle(cropped, wide, _SOFTNESS).adjust(15, 1e-2) < (1 - _CROP_GAIN) * shared and _is_cropped(cropped):
        return cropped, wide
    return (zoomed, plain) if zooms else None


def _is_cropped(model: Model) -> bool:
    sizes = np.array([guess.size for guess in model.guesses])
    shifts = np.abs(model.lenses[:, [CX, CY]] - sizes / 2).max(axis=1) / sizes.max(axis=1)
    return bool(shifts[model.lens_of[model.placed]].max() > _LEAST_CROP)


def _with_terms(model: Model, leeway: Array, extra: dict[int, float]) -> tuple[Model, Array]:
    """Frees more terms in those lenses where they both explain much and are pinned down by the photos."""
    trial, wider = model.copy(), leeway.copy()
    wider[:, list(extra)] = list(extra.values())
    wider[model.locked, ASPECT] = 0
    bundle = Bundle(trial, wider, _SOFTNESS)
    bundle.adjust(6, 3e-3)
    before, after = (
        np.bincount(model.lens_of[bundle.tracks.photo], bundle.losses(one), len(leeway)) for one in (model, trial)
    )
    supported = after < (1 - _GAIN) * before
    if supported.any():
        supported &= ((bundle.lens_deviations() * _corner_shifts(trial))[:, list(extra)] < _VAGUEST).all(axis=1)
    if not supported.any():
        return model, leeway
    wider[~supported], trial.lenses[~supported] = leeway[~supported], model.lenses[~supported]
    Bundle(trial, wider, _SOFTNESS).adjust(6)
    return trial, wider


def _corner_shifts(model: Model) -> Array:
    """(lenses, 8): about how many working pixels one unit of an extra term moves the frame's corner."""
    reach = np.array([np.hypot(*guess.size) / 2 for guess in model.guesses])
    slope, shifts = reach / np.exp(model.lenses[:, FOCAL]), np.ones_like(model.lenses)
    shifts[:, K2], shifts[:, ASPECT] = reach * slope**4, reach
    shifts[:, P1] = shifts[:, P2] = 2 * reach * slope
    return shifts
