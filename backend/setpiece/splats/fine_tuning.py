"""A short photometric optimisation of predicted splats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ..camera.view import Picture
from ..core.values import Array, Splats
from ..events import Advance
from .loss import WINDOW, photo_loss
from .model import SplatTensors
from .render import render

REVISIONS = (0.3, 0.5, 0.7)  # when splats are pruned and split, as shares of the steps
SPLIT_SHARE = 0.25
EXPOSURE_RATE = 0.004
CARVING = 0.05  # the loss of a covered pixel of the background: black splats before a black backdrop cost nothing else
HOLD = 0.02  # with one photo; it falls with their number
_CLEAR = np.array([0, 0, 0, 1], np.float32)[:, None, None]


@dataclass(frozen=True)
class Target:
    picture: Picture
    gain: Array  # (3,) from the photo's exposure to the splats'
    background: Array  # (h, w) bool: sky or an empty backdrop, where splats are unwanted
    bare: (
        Array  # (h, w) bool: the background, and wide gaps in the predicted splats, which are left to the distant shell
    )
    ignored: Array  # (h, w) bool: these pixels say nothing


def degree_for(photos: int, steps: int) -> int:
    """Colour may change with the view only as finely as the photos and the steps can tell."""
    return min(sum(photos >= needed for needed in (6, 20, 40)), 3 if steps >= 700 else 1)


def pixel_sizes(splats: Splats, targets: Sequence[Target]) -> Array:
    """(n,): how large a pixel is at each splat, in the photo that is nearest for its focal length."""
    views = (target.picture.view for target in targets)
    return reduce(np.minimum, (np.linalg.norm(splats.positions - v.centre, axis=1) / v.focal for v in views))


def learn_from(model: SplatTensors, target: Target, exposure: Tensor, rng: np.random.Generator) -> None:
    """Leave one photo's gradients on the model and on `exposure`, the logarithm of the photo's three gains."""
    image, gains = render(model.gaussians(), target.picture.view), exposure.detach().exp().numpy()
    # A backdrop that changes with every step makes surfaces opaque; bare parts show the photo itself.
    chance = rng.random(3), rng.integers(WINDOW, size=2)
    pixels = image.detach().contiguous().cpu().numpy()
    photo, bare = target.picture.pixels, target.bare
    if masked := target.ignored.any():  # there a clear render lies over a grey photo, and matches it
        pixels = np.where(target.ignored, _CLEAR, pixels)
        photo, bare = np.where(target.ignored[..., None], np.uint8(128), photo), bare | target.ignored
    _, by_image, by_gains = photo_loss(pixels, photo, bare, gains, *chance)
    by_image[3] -= target.background * np.float32(CARVING / target.background.size)
    if masked:
        by_image *= ~target.ignored
    image.backward(torch.from_numpy(by_image).to(image.device))
    exposure.grad = torch.from_numpy(by_gains * gains)


def fine_tune(
    splats: Splats, targets: Sequence[Target], steps: int, budget: int, device: torch.device, advance: Advance
) -> Splats:
    rng = np.random.default_rng(0)
    model = SplatTensors(
        splats, pixel_sizes(splats, targets), degree_for(len(targets), steps), HOLD / len(targets), device
    )
    exposures = [torch.tensor(-np.log(t.gain), requires_grad=True) for t in targets]
    tuner = torch.optim.Adam(exposures, EXPOSURE_RATE)
    order = np.concatenate([rng.permutation(len(targets)) for _ in range(steps // len(targets) + 1)])
    revisions = {round(share * steps) for share in REVISIONS if share * steps > len(targets)}
    for step, index in enumerate(order[:steps], 1):
        learn_from(model, targets[index], exposures[index], rng)
        model.step(min(1, 1.5 * (1 - step / steps) + 0.03))
        tuner.step()
        tuner.zero_grad()
        if step in revisions:
            model.revise(budget, SPLIT_SHARE)
        advance(step / steps)
    if revisions:
        model.revise(budget, 0)
    return model.splats()
