"""OPENCV with a ratio of two cubics in r² for its radial gain."""

from __future__ import annotations

from . import opencv
from .base import Number, Projection, Role, Terms

NAME = "FULL_OPENCV"
SPECIAL_CASES = ()
TERMS = opencv.TERMS | dict.fromkeys(("k3", "k4", "k5", "k6"), Role.HELD)


def project(terms: Terms, x: Number, y: Number, z: Number) -> Projection:
    k1, k2, p1, p2, k3, k4, k5, k6 = terms
    a, b = x / z, y / z
    r2 = a * a + b * b
    below = 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
    gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / below
    slope = (k1 + r2 * (2 * k2 + 3 * r2 * k3) - gain * (k4 + r2 * (2 * k5 + 3 * r2 * k6))) / below
    u, v, du, dv, by_p1, by_p2 = opencv.distorted(a, b, z, gain, slope, p1, p2)
    first, second, third = r2 / below, r2**2 / below, r2**3 / below
    c, d = -gain * a, -gain * b
    by_terms = (
        (a * first, b * first), (a * second, b * second), by_p1, by_p2, (a * third, b * third),
        (c * first, d * first), (c * second, d * second), (c * third, d * third),
    )  # fmt: skip
    return Projection((z > 0) & (below > 0), u, v, du, dv, by_terms)


turned = opencv.turned
