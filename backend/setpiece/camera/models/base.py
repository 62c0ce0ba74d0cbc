"""What a lens model's file is made of."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

Number = Any  # a float in a kernel, and else an array of them
Terms = tuple[float, ...]  # a model's distortion terms, in COLMAP's order

MOST_TERMS = 8


class Role(IntEnum):
    """What a lens parameter does. The solver frees parameters by their role, and so needs to know no model."""

    HELD = 0  # only ever given
    FOCAL = 1
    ASPECT = 2
    CENTRE = 3
    RADIAL = 4  # the first radial term
    SECOND_RADIAL = 5
    TANGENTIAL = 6


class Projection(NamedTuple):
    """Where a direction of any length meets the image, in focal lengths from the principal point."""

    in_view: Number  # false for a direction that the model has no place for, such as behind a pinhole
    u: Number
    v: Number
    du: tuple[Number, Number, Number]  # by the direction's x, y and z
    dv: tuple[Number, Number, Number]
    by_terms: tuple[tuple[Number, Number], ...]  # MOST_TERMS derivatives of u and v; spare ones are zero
