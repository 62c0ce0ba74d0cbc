"""Plates as the matching kernels take them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..core.arrays import UInt8, UInt16
from ..core.gather import fine_detail
from ..core.paged import PagedList
from ..core.threads import each
from .maps import Plate
from .view import View


class Matchable(NamedTuple):
    view: View
    colours: UInt8  # (h, w, 3)
    detail: UInt16  # (h, w), as `fine_detail` gives it


def read_matchable(plates: Sequence[Plate], pixels: int) -> Sequence[Matchable]:
    """At about so many pixels at most."""

    def read(plate: Plate) -> Matchable:
        picture = plate.read(plate.view.within(pixels))
        return Matchable(picture.view, picture.pixels, fine_detail(picture.pixels))

    return PagedList(each(read, plates))
