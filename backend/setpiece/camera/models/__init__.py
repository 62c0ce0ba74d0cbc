"""The lens models, under COLMAP's names. NumPy only.

A model is one file, with:
- NAME, and SPECIAL_CASES: COLMAP's other models whose terms are the first of its own;
- TERMS, its table of distortion terms;
- `project`, in arithmetic without branches, so that it serves whole arrays and compiles into kernels;
- `turned`, the terms for a picture that is turned a quarter clockwise.
Add it to MODELS and to `project` below. `unproject` inverts any of them.
"""

from __future__ import annotations

import numpy as np

from . import equirectangular, full_opencv, opencv, opencv_fisheye
from .base import Number, Projection, Terms

MODELS = (opencv, full_opencv, opencv_fisheye, equirectangular)  # the first is the usual one
INDEX = {name: index for index, model in enumerate(MODELS) for name in (model.NAME, *model.SPECIAL_CASES)}
WIDE = opencv_fisheye.NAME, equirectangular.NAME  # no one pinhole can show all that they may see

_TRIES = 40  # three or four are usual; only a pixel without a ray takes them all
_EXACT = 1e-9  # focal lengths


def project(model: int, terms: Terms, x: Number, y: Number, z: Number) -> Projection:
    if model == 1:
        return full_opencv.project(terms, x, y, z)
    if model == 2:
        return opencv_fisheye.project(terms, x, y, z)
    if model == 3:
        return equirectangular.project(terms, x, y, z)
    return opencv.project(terms, x, y, z)


def is_imaged(seen: Projection, x: Number, y: Number, z: Number) -> Number:
    """Far from the axis, a polynomial folds back over the picture, and would show there what no lens does."""
    (ux, uy, uz), (vx, vy, vz) = seen.du, seen.dv
    upright = x * (uy * vz - uz * vy) + y * (uz * vx - ux * vz) + z * (ux * vy - uy * vx) > 0
    return seen.in_view & upright & (x * seen.u + y * seen.v >= 0)


def unproject(model: int, terms: Terms, u: Number, v: Number) -> tuple[Number, Number, Number, Number]:
    """A unit ray, and whether it leads to (u, v). If none does, it is the one that comes nearest.

    Newton's method on the sphere, from the axis. A step that crosses a fold or gains nothing is halved.
    """
    x, y, z, step_x, step_y, step_z, miss = 0 * u, 0 * u, 0 * u + 1, u, v, 0 * u, u * u + v * v
    for _ in range(_TRIES):
        a, b, c = x + step_x, y + step_y, z + step_z
        length = np.sqrt(a * a + b * b + c * c)
        a, b, c = a / length, b / length, c / length
        seen = project(model, terms, a, b, c)
        new_miss = (u - seen.u) ** 2 + (v - seen.v) ** 2
        better = is_imaged(seen, a, b, c) & (new_miss <= miss)
        x, y, z, miss = pick(better, a, x), pick(better, b, y), pick(better, c, z), pick(better, new_miss, miss)
        if np.all(miss < _EXACT**2):
            break
        a, b, c = newton_step(seen, u - seen.u, v - seen.v)
        step_x, step_y, step_z = pick(better, a, step_x / 2), pick(better, b, step_y / 2), pick(better, c, step_z / 2)
    return x, y, z, miss < _EXACT**2


def newton_step(seen: Projection, across: Number, down: Number) -> tuple[Number, Number, Number]:
    """The shortest change of a direction that moves its image by so much."""
    (ux, uy, uz), (vx, vy, vz) = seen.du, seen.dv
    uu, uv, vv = ux * ux + uy * uy + uz * uz, ux * vx + uy * vy + uz * vz, vx * vx + vy * vy + vz * vz
    s, t = (vv * across - uv * down) / (uu * vv - uv * uv), (uu * down - uv * across) / (uu * vv - uv * uv)
    return s * ux + t * vx, s * uy + t * vy, s * uz + t * vz


def pick(condition: Number, first: Number, second: Number) -> Number:
    """Kernels have a form of this for single numbers."""
    return np.where(condition, first, second)
