"""Three numbers as a tuple, for kernels: an array would be allocated, and a tuple stays in registers."""

from __future__ import annotations

from .arrays import Floats
from .kernels import inline

Vector = tuple[float, float, float]


@inline
def row(table: Floats, i: int) -> Vector:
    return table[i, 0], table[i, 1], table[i, 2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def mix(s: float, a: Vector, t: float, b: Vector) -> Vector:
    """s a + t b."""
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@inline
def plus(a: Vector, t: float, b: Vector) -> Vector:
    """a + t b."""
    return a[0] + t * b[0], a[1] + t * b[1], a[2] + t * b[2]


@inline
def times(s: float, a: Vector) -> Vector:
    return s * a[0], s * a[1], s * a[2]
