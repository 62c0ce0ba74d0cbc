"""A pinhole with Brown and Conrady's radial and tangential distortion."""

from __future__ import annotations

from .base import Number, Projection, Role, Terms

NAME = "OPENCV"
SPECIAL_CASES = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL")
TERMS = {"k1": Role.RADIAL, "k2": Role.SECOND_RADIAL, "p1": Role.TANGENTIAL, "p2": Role.TANGENTIAL}


def project(terms: Terms, x: Number, y: Number, z: Number) -> Projection:
    k1, k2, p1, p2 = terms[:4]
    a, b = x / z, y / z
    r2 = a * a + b * b
    u, v, du, dv, by_p1, by_p2 = distorted(a, b, z, 1 + r2 * (k1 + r2 * k2), k1 + 2 * r2 * k2, p1, p2)
    by_k1, by_k2, none = (a * r2, b * r2), (a * r2 * r2, b * r2 * r2), (0.0, 0.0)
    return Projection(z > 0, u, v, du, dv, (by_k1, by_k2, by_p1, by_p2, none, none, none, none))


def distorted(a: Number, b: Number, z: Number, gain: Number, slope: Number, p1: float, p2: float) -> Number:
    """From x / z, y / z, the radial gain and its slope by r²: u, v, du, dv, and the derivatives by p1 and p2."""
    r2 = a * a + b * b
    by_p1, by_p2 = (2 * a * b, r2 + 2 * b * b), (r2 + 2 * a * a, 2 * a * b)
    u, v = a * gain + p1 * by_p1[0] + p2 * by_p2[0], b * gain + p1 * by_p1[1] + p2 * by_p2[1]
    ux, uy = (gain + 2 * (slope * a * a + p1 * b + 3 * p2 * a)) / z, 2 * (slope * a * b + p1 * a + p2 * b) / z
    vy = (gain + 2 * (slope * b * b + p2 * a + 3 * p1 * b)) / z
    return u, v, (ux, uy, -ux * a - uy * b), (uy, vy, -uy * a - vy * b), by_p1, by_p2


def turned(terms: Terms) -> Terms:
    k1, k2, p1, p2, *rest = terms
    return k1, k2, p2, -p1, *rest
