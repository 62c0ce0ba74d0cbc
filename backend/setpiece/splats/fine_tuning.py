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

USUAL_PIXELS = 450_000  # the size of photo in whose pixels a splat's limits count
CROP_PIXELS = 500_000  # that a step takes at most
# As shares of the steps. Until the first revision, which prunes and splits splats, photos have their smallest size.
REVISIONS, SLOWING = (0.25, 0.4, 0.55), 0.55
LAST_PACE = 0.03
EXPOSURE_RATE, EXPOSURE_BETAS = 0.004, np.array([[0.7], [0.9]])
HOLD = 0.02  # with one photo; it falls with their number
LONG = 700  # steps, from which the higher harmonics pay


def degree_for(photos: int, steps: int) -> int:
    """Colour may change with the view only as finely as the photos and the steps can tell."""
    return min(sum(photos >= needed for needed in (6, 10, 30)), 3 if steps >= LONG else 1)


def pixel_sizes(points: Floats, views: Sequence[View], pixels: float) -> Floats:
    """(n,): a pixel's size at each point, in the photo that is nearest for its focal length, if that had `pixels`."""
    x, y, z = np.ascontiguousarray(points.T)

    def squared(view: View) -> Floats:
        a, b, c = map(float, view.centre)
        return ((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) * (view.width * view.height / pixels / view.focal**2)

    return np.sqrt(reduce(np.minimum, map(squared, views)))


def random_crop(view: View, rng: np.random.Generator) -> tuple[int, int, int, int]:
    """Left, top, width and height. Crops lie near a grid, so that they show the photo's rim as often as its middle."""
    size, parts = np.array([view.width, view.height]), np.ones(2, int)
    while size.prod() / parts.prod() > CROP_PIXELS:
        parts[(size / parts).argmax()] += 1
    sides = np.minimum(size // parts + 3 * WINDOW, size - 1) // WINDOW * WINDOW
    slack = np.minimum(size - sides, WINDOW)  # shifts the loss's windows
    corner = rng.integers(parts) * (size - sides - slack) // np.maximum(parts - 1, 1) + rng.integers(slack + 1)
    return int(corner[0]), int(corner[1]), int(sides[0]), int(sides[1])


def learn_from(model: Model, level: Level, gains: Float64, pace: float, rng: np.random.Generator) -> Float64:
    """Take one step on a crop of a photo, and give the loss's gradient by `gains`."""
    view = level.view
    left, top, width, height = crop = random_crop(view, rng)
    render = Render(model.table, View(width, height, view.lens - [0, 0, left, top], view.world_to_camera))
    behind = np.array([rng.random(3), level.background])
    _, by_image, by_gains = photo_loss(render.padded, level.planes, crop, gains, behind)
    model.step(*render.backward(by_image), pace, view.width * view.height)
    return by_gains


def fine_tune(
    splats: Splats, targets: Sequence[Target], sizes: Mapping[int, int], steps: int, budget: int, advance: Advance
) -> Splats:
    """`sizes` are numbers of pixels at which to take the photos, with their shares. Splats are split up to `budget`."""
    rng, photos = np.random.default_rng(0), len(targets)
    pixels = pixel_sizes(splats.positions, [target.levels[0].view for target in targets], USUAL_PIXELS)
    model = Model(splats, pixels, degree_for(photos, steps), HOLD / photos)
    gains, moments = np.array([1 / target.gain for target in targets]), np.zeros((2, photos, 3))
    order = np.concatenate([rng.permutation(photos) for _ in range(steps // photos + 1)])[:steps]
    wanted = rng.choice(list(sizes), steps, p=np.divide(list(sizes.values()), sum(sizes.values())))
    wanted[: round(REVISIONS[0] * steps)] = min(sizes)
    revisions = [round(share * steps) for share in REVISIONS if share * steps >= photos]
    budgets = dict(zip(revisions, np.geomspace(model.count, budget, len(revisions) + 1)[1:].astype(int), strict=True))
    for step, (index, size) in enumerate(zip(order, wanted, strict=True), 1):
        pace = min(1, (1 - step / steps) / (1 - SLOWING)) + LAST_PACE
        slope = learn_from(model, targets[index].nearest(size), gains[index], pace, rng)
        moments[:, index] += (np.array([slope, slope**2]) - moments[:, index]) * (1 - EXPOSURE_BETAS)
        gains[index] *= np.exp(-EXPOSURE_RATE * pace * moments[0, index] / np.sqrt(moments[1, index] + 1e-20))
        if step in budgets:
            model.revise(budgets[step])
        advance(step / steps)
    if revisions:
        model.revise(0)
    return model.splats()
