"""A whole sphere: longitude across and latitude down, both in radians. Its size alone fixes it."""

from __future__ import annotations

import numpy as np

from .base import Number, Projection, Role, Terms

NAME = "EQUIRECTANGULAR"
SPECIAL_CASES = ()
TERMS: dict[str, Role] = {}


def project(terms: Terms, x: Number, y: Number, z: Number) -> Projection:
    flat = x * x + z * z + 1e-30
    r, whole, none = np.sqrt(flat), flat + y * y, (0.0, 0.0)
    du, dv = (z / flat, 0 * y, -x / flat), (-x * y / (r * whole), r / whole, -z * y / (r * whole))
    by_terms = none, none, none, none, none, none, none, none
    return Projection(whole > 0, np.arctan2(x, z), np.arctan2(y, r), du, dv, by_terms)


def turned(terms: Terms) -> Terms:
    return terms
