"""A model around given cameras, which stay as they are while the other photos are placed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...camera.intrinsics import to_intrinsics
from ...core.values import Photo, Solve
from ..bundle.reconstruction import LensPrior, Reconstruction
from ..features.detect import working_pixel
from ..features.graph import Graph
from .lenses import guess_lenses


def around(given: Solve, photos: Sequence[Photo], graph: Graph) -> Reconstruction:
    """It has no points yet. A new photo has a given lens if all given photos with its `lens_hint` have that one."""
    priors, lens_of = guess_lenses(photos, graph)
    held, theirs = [placed.photo for placed in given.placed], np.array([placed.lens for placed in given.placed])
    for lens in range(len(given.lenses)):
        first = held[int(np.argmax(theirs == lens))]
        terms = to_intrinsics(given.lenses[lens], working_pixel(photos[first]))
        priors.append(LensPrior(terms, graph.pictures[first].size, True))
    theirs += len(priors) - len(given.lenses)
    hinted = lens_of.copy()
    for hint in set(hinted[held]):
        if len(shared := set(theirs[hinted[held] == hint])) == 1:
            lens_of[hinted == hint] = shared.pop()
    lens_of[held] = theirs
    recon = Reconstruction.empty(priors, lens_of).over(graph.tracks())
    recon.poses[held], recon.placed[held], recon.held[held] = [one.world_to_camera for one in given.placed], True, True
    return recon


def restored(given: Solve, found: Solve) -> Solve:
    """`found` with the given lenses to the last bit, which working pixels do not keep."""
    old, lenses = {placed.photo: placed for placed in given.placed}, list(found.lenses)
    for placed in found.placed:
        if placed.photo in old:
            lenses[placed.lens] = given.lenses[old[placed.photo].lens]
    marked = tuple(replace(one, checked=old.get(one.photo, one).checked) for one in found.placed)
    return replace(found, lenses=tuple(lenses), placed=marked)
