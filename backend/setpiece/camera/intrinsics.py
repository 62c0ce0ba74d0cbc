"""A lens as the solver holds it: one row of numbers, in pixels of the solver's choosing."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..core.arrays import Float64
from ..schema import Lens
from .lens import model_of
from .models import INDEX, MODELS, equirectangular
from .models.base import MOST_TERMS, Role

# FOCAL is the logarithm of fx, and ASPECT that of fy / fx. The model's own terms follow, and last comes its index.
FOCAL, ASPECT, CX, CY, FIRST_TERM = range(5)
MODEL = PARAMETERS = FIRST_TERM + MOST_TERMS

_COMMON = Role.FOCAL, Role.ASPECT, Role.CENTRE, Role.CENTRE
_ROLES = np.array([[*_COMMON, *model.TERMS.values(), *[Role.HELD] * MOST_TERMS][:PARAMETERS] for model in MODELS])
_ROLES[INDEX[equirectangular.NAME]] = Role.HELD


def centred(focal: float, width: float, height: float, model: str = Lens.model) -> Float64:
    """Without distortion."""
    return np.array([np.log(focal), 0, width / 2, height / 2, *[0] * MOST_TERMS, INDEX[model]])


def sphere(width: float, height: float) -> Float64:
    intrinsics = centred(width / (2 * np.pi), width, height, equirectangular.NAME)
    intrinsics[ASPECT] = np.log(2 * height / width)
    return intrinsics


def to_intrinsics(lens: Lens, unit: float = 1) -> Float64:
    """`unit` is the size of the solver's pixel in the lens's own."""
    common = np.log(lens.fx / unit), np.log(lens.fy / lens.fx), lens.cx / unit, lens.cy / unit
    return np.array([*common, *lens.terms, *[0] * (MOST_TERMS - len(lens.terms)), model_of(lens)])


def to_lens(intrinsics: Float64, width: int, height: int, unit: float = 1) -> Lens:
    model = MODELS[int(intrinsics[MODEL])]
    pixels = np.append(linear(intrinsics)[[FOCAL, ASPECT]], intrinsics[[CX, CY]]) * unit
    return Lens.of(model.NAME, width, height, *pixels.tolist(), *intrinsics[FIRST_TERM:][: len(model.TERMS)].tolist())


def linear(intrinsics: Float64) -> Float64:
    """Rows with fx at FOCAL and fy at ASPECT: the form that kernels take."""
    rows = intrinsics.copy()
    rows[..., : ASPECT + 1] = np.exp(intrinsics[..., : ASPECT + 1].cumsum(axis=-1))
    return rows


def by_role(intrinsics: Float64, values: Mapping[Role, float]) -> Float64:
    """(..., PARAMETERS) each parameter's value by its role in its lens's model; 0 for the other roles."""
    return np.array([float(values.get(role, 0)) for role in Role])[_ROLES[intrinsics[..., MODEL].astype(int)]]
