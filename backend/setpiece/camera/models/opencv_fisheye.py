"""Kannala and Brandt's fisheye: the distance from the centre is an odd polynomial in the angle from the axis."""

from __future__ import annotations

import numpy as np

from .base import Number, Projection, Role, Terms

NAME = "OPENCV_FISHEYE"
SPECIAL_CASES = ("SIMPLE_FISHEYE", "FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE")
TERMS = {"k1": Role.RADIAL, "k2": Role.SECOND_RADIAL, "k3": Role.HELD, "k4": Role.HELD}

_WIDEST = 3.0  # radians from the axis; straight behind, a direction has no side to fall on


def project(terms: Terms, x: Number, y: Number, z: Number) -> Projection:
    k1, k2, k3, k4 = terms[:4]
    r = np.sqrt(x * x + y * y + 1e-30)
    angle, a, b = np.arctan2(r, z), x / r, y / r
    t = angle * angle
    reach = angle * (1 + t * (k1 + t * (k2 + t * (k3 + t * k4))))
    slope = (1 + t * (3 * k1 + t * (5 * k2 + t * (7 * k3 + t * 9 * k4)))) / (r * r + z * z)
    gain, bend = reach / r, slope * z - reach / r
    du, dv = (gain + bend * a * a, bend * a * b, -slope * x), (bend * a * b, gain + bend * b * b, -slope * y)
    c, d, none = a * angle * t, b * angle * t, (0.0, 0.0)
    by_terms = (c, d), (c * t, d * t), (c * t**2, d * t**2), (c * t**3, d * t**3), none, none, none, none
    return Projection(angle < _WIDEST, a * reach, b * reach, du, dv, by_terms)


def turned(terms: Terms) -> Terms:
    return terms
