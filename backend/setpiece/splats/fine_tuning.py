"""A short photometric optimisation of predicted splats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from ..camera.view import View
from ..core.arrays import Float64, Floats
from ..core.values import Splats
from ..events import Advance
from .loss import WINDOW, photo_loss
from .model import Model
from .render import Render
from .targets import Level, Target

T = dict(ref=450_000, revisions=(0.25, 0.4, 0.55), exposure=0.004, hold=0.02, crop=500_000, early=(0,1,0,0,0), late=(0,0,8,1,1), warm=0.25, knee=2.2, floor=0.03, power=1, degree=None)


def degree_for(photos: int, steps: int) -> int:
    """Colour may change with the view only as finely as the photos and the steps can tell."""
    return min(sum(photos >= needed for needed in (6, 20, 40)), 3 if steps >= 700 else 1)


def pixel_sizes(points: Floats, views: Sequence[View], pixels: float) -> Floats:
    """(n,): how large a pixel is at each point, in the photo that is nearest for its focal length, if it had `pixels`."""
    x, y, z = np.ascontiguousarray(points.T)

    def squared(view: View) -> Floats:
        a, b, c = map(float, view.centre)
        return ((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) * (view.width * view.height / pixels / view.focal**2)

    return np.sqrt(reduce(np.minimum, map(squared, views)))


def _crop(view: View, rng: np.random.Generator) -> tuple[int, int, int, int]:
    """Left, top, width and height. Crops lie on a grid, so that they show the photo's rim as often as its middle."""
    parts = np.ones(2, int)
    size = np.array([view.width, view.height])
    while size.prod() / parts.prod() > T["crop"]:
        parts[(size / parts).argmax()] += 1
    sides = (size // parts + (parts > 1) * 2 * WINDOW - 1) // WINDOW * WINDOW
    places = (rng.integers(parts) * (size - sides) / np.maximum(parts - 1, 1)).astype(int)
    corner = np.where(parts > 1, (places + rng.integers(-4, 5, 2)).clip(0, size - sides), rng.integers(size - sides + 1))
    return (*map(int, corner), *map(int, sides))


def learn_from(model: Model, level: Level, gains: Float64, pace: float, rng: np.random.Generator) -> Float64:
    """Take one step on a crop of a photo, and give the loss's gradient by `gains`."""
    view = level.view
    left, top, width, height = crop = _crop(view, rng)
    render = Render(model.table, View(width, height, view.lens - [0, 0, left, top], view.world_to_camera))
    _, by_image, by_gains = photo_loss(render.padded, level.planes, crop, gains, rng.random(3))
    model.step(*render.backward(by_image), pace, view.width * view.height)
    return by_gains


def fine_tune(splats: Splats, targets: Sequence[Target], sizes: Mapping[int, int], steps: int, budget: int, advance: Advance) -> Splats:
    rng = np.random.default_rng(0)
    views = [target.levels[0].view for target in targets]
    degree = degree_for(len(targets), steps) if T["degree"] is None else T["degree"]
    model = Model(splats, pixel_sizes(splats.positions, views, T["ref"]), degree, T["hold"] / len(targets))
    gains, pulls = np.array([1 / target.gain for target in targets]), np.zeros((2, len(targets), 3))
    order = np.concatenate([rng.permutation(len(targets)) for _ in range(steps // len(targets) + 1)])
    revisions = [round(share * steps) for share in T["revisions"] if share * steps > len(targets)]
    budgets = dict(zip(revisions, np.geomspace(model.count, budget, len(revisions) + 1)[1:].astype(int), strict=True))
    for step, index in enumerate(order[:steps], 1):
        levels = targets[index].levels
        want = min(sizes) if step < T["warm"] * steps else rng.choice(list(sizes), p=np.array(list(sizes.values())) / sum(sizes.values()))
        fit = [min(levels, key=lambda level: abs(np.log(level.planes[0].size / want)))]
        pace = min(1, T["knee"] * (1 - step / steps)) ** T["power"] + T["floor"]
        slope = learn_from(model, fit[rng.integers(len(fit))], gains[index], pace, rng)
        pulls[:, index] += ([slope, slope**2] - pulls[:, index]) * [[0.3], [0.1]]
        gains[index] *= np.exp(-T["exposure"] * pace * pulls[0, index] / np.sqrt(pulls[1, index] + 1e-20))
        if step in budgets:
            model.revise(budgets[step])
        advance(step / steps)
    if revisions:
        model.revise(0)
    return model.splats()
