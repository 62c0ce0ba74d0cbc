"""Between a lens's pixels and its rays, in NumPy alone. `kernels.py` does the same faster, once numba has started."""

from __future__ import annotations

import numpy as np

from ..core.arrays import Bools, Float64, Floats
from ..errors import InputError
from ..schema import Lens, Pinhole
from . import models

USUAL_FOCAL = 0.75  # over the diagonal: 32 mm on full frame, between a phone's lens and a normal one


def model_of(lens: Lens) -> int:
    """Its index in `models.MODELS`."""
    if lens.model not in models.INDEX or len(models.MODELS[models.INDEX[lens.model]].TERMS) != len(lens.terms):
        raise InputError(f"This Setpiece does not know a lens of the model {lens.model!r:.40}. Update to use it.")
    return models.INDEX[lens.model]


@np.errstate(all="ignore")
def to_pixels(lens: Lens, rays: Floats) -> Float64:
    """(..., 2) pixels of (..., 3) directions in camera axes; NaN for those that the lens does not image."""
    x, y, z = np.moveaxis(rays, -1, 0)
    seen = models.project(model_of(lens), lens.terms, x, y, z)
    pixels = np.stack([seen.u, seen.v], axis=-1) * [lens.fx, lens.fy] + [lens.cx, lens.cy]
    return np.where(models.is_imaged(seen, x, y, z)[..., None], pixels, np.nan)


@np.errstate(all="ignore")
def to_rays(lens: Lens, pixels: Floats) -> tuple[Float64, Bools]:
    """(..., 3) unit rays of (..., 2) pixels, and which pixels have one."""
    u, v = np.moveaxis((pixels - np.array([lens.cx, lens.cy])) / [lens.fx, lens.fy], -1, 0)
    *ray, valid = models.unproject(model_of(lens), lens.terms, u, v)
    return np.stack(ray, axis=-1), valid


def on_plate(rays: Float64, plate: Pinhole) -> Float64:
    """(..., 2) pixels at which a plate shows (..., 3) rays; far outside it for those that do not point ahead."""
    return rays[..., :2] / rays[..., 2:].clip(1e-6) * plate.focal + [plate.cx, plate.cy]


def turned(lens: Lens) -> Lens:
    """For the picture after a quarter turn clockwise."""
    terms = models.MODELS[model_of(lens)].turned(lens.terms)
    return Lens.of(lens.model, lens.height, lens.width, lens.fy, lens.fx, lens.height - lens.cy, lens.cx, *terms)
