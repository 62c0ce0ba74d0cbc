"""The real spherical harmonics of 3DGS, up to degree 3."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import Floats

COUNTS = (1, 4, 9, 16)  # coefficients, by degree
CONSTANT = 0.28209479177387814  # the one function of degree 0


def basis(x: Any, y: Any, z: Any, count: int) -> list[Any]:
    """The first `count` functions at a unit direction, in whatever does arithmetic: arrays or node sockets."""
    terms: list[Any] = [CONSTANT]
    if count > 1:
        terms += [y * -0.48860251, z * 0.48860251, x * -0.48860251]
    if count > 4:
        xx, yy, zz = x * x, y * y, z * z
        terms += [
            x * y * 1.09254843,
            y * z * -1.09254843,
            (zz * 3 - 1) * 0.31539157,
            x * z * -1.09254843,
            (xx - yy) * 0.54627422,
        ]
    if count > 9:
        terms += [
            y * (xx * 3 - yy) * -0.59004359,
            x * y * z * 2.89061144,
            y * (zz * 5 - 1) * -0.45704580,
            z * (zz * 5 - 3) * 0.37317633,
            x * (zz * 5 - 1) * -0.45704580,
            z * (xx - yy) * 1.44530572,
            x * (xx - yy * 3) * -0.59004359,
        ]
    return terms


def turning(linear: Floats, count: int) -> Floats:
    """(count, count): takes coefficients to those that show the same colours after a 3x3 map of space.

    Exact for turns, mirrors and even scales; the nearest fit for the others.
    """

    def sampled(directions: Floats) -> Floats:
        x, y, z = directions / np.linalg.norm(directions, axis=0)
        return np.column_stack(np.broadcast_arrays(x, *basis(x, y, z, count))[1:])

    directions = np.random.default_rng(0).normal(size=(3, 256))
    return np.linalg.lstsq(sampled(directions), sampled(np.linalg.pinv(linear) @ directions), rcond=None)[0]
