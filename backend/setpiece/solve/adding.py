"""A model around given cameras, which stay as they are while the other photos are placed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.values import Photo, Solve
from .features import working_pixel
from .graph import Graph
from .lenses import guess_lenses
from .model import LensGuess, Model
from .optics import to_terms


def around(given: Solve, photos: Sequence[Photo], graph: Graph) -> Model:
    """It has no points yet. A new photo has a given lens if all given photos with its `lens_hint` have that one."""
    guesses, lens_of = guess_lenses(photos, graph)
    fixed, theirs = [placed.photo for placed in given.placed], np.array([placed.lens for placed in given.placed])
    for lens in range(len(given.lenses)):
        first = fixed[int(np.argmax(theirs == lens))]
        terms = to_terms(given.lenses[lens], working_pixel(photos[first]))
        guesses.append(LensGuess(terms, graph.pictures[first].size, True))
    theirs += len(guesses) - len(given.lenses)
    hinted = lens_of.copy()
    for hint in set(hinted[fixed]):
        if len(shared := set(theirs[hinted[fixed] == hint])) == 1:
            lens_of[hinted == hint] = shared.pop()
    lens_of[fixed] = theirs
    model = Model.empty(guesses, lens_of, graph.tracks())
    model.poses[fixed], model.placed[fixed] = [placed.world_to_camera for placed in given.placed], True
    return replace(model, fixed=tuple(fixed))


def restored(given: Solve, found: Solve) -> Solve:
    """`found` with the given lenses to the last bit, which working pixels do not keep."""
    old, lenses = {placed.photo: placed for placed in given.placed}, list(found.lenses)
    for placed in found.placed:
        if placed.photo in old:
            lenses[placed.lens] = given.lenses[old[placed.photo].lens]
    marked = tuple(replace(one, checked=old.get(one.photo, one).checked) for one in found.placed)
    return replace(found, lenses=tuple(lenses), placed=marked)
