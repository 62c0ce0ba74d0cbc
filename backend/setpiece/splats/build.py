"""Fits splats to the photos: merge the predicted Gaussians, fine-tune them, and add the distant shell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..camera import exposure
from ..camera.maps import DepthMap, Plate
from ..core.arrays import Bools, UInt8
from ..core.effort import SplatEffort
from ..core.paged import PagedList
from ..core.threads import each
from ..core.values import Splats
from ..events import Advance
from .fine_tuning import fine_tune
from .merge import LEAST_LOSS, merge
from .owners import owned_pixels
from .shell import with_shell
from .targets import lights, targets_for

SHELL_SHARE, MOST_IN_SHELL = 0.04, 8000
BACKING_SHARE = 0.1  # of the budget, which is left for it
ENOUGH_PHOTOS = 10  # fewer get fewer steps, since more would only fit the splats to those photos
SMALL_SCENE = 2.5  # frames that its surface would fill. Each step sees less of a larger one, which so gets more
STEPS_PER_ROUND = 75  # of the effort's steps, for each time that the fine-tuning must see every photo


def _evened_colours(plates: Sequence[Plate], maps: Sequence[DepthMap]) -> Sequence[UInt8]:
    own = [plates[m.plate] for m in maps]
    found = lights(own, (np.where(m.trusted, m.depth, 0) for m in maps))
    return PagedList(
        each(lambda i: exposure.corrected(own[i].read(maps[i].view).pixels, found[i].local), range(len(maps)))
    )


def _steps(effort: SplatEffort, photos: int, owned: Sequence[Bools]) -> int:
    frames = sum(mask.mean() for mask in owned)
    scale = min(photos / ENOUGH_PHOTOS, 1) * max(frames / SMALL_SCENE, 1) ** 0.5
    return round(effort.steps * max(scale, photos / STEPS_PER_ROUND))


def fit_splats(
    plates: Sequence[Plate], maps: Sequence[DepthMap], effort: SplatEffort, asked: int | None, advance: Advance
) -> Splats:
    """A number that was `asked` for is used as far as there is any detail. Without one, the effort says how far."""
    budget, loss = (asked, min(effort.loss, LEAST_LOSS)) if asked else (effort.most, effort.loss)
    in_shell = min(MOST_IN_SHELL, round(SHELL_SHARE * budget))
    budget -= in_shell + int(BACKING_SHARE * budget)
    owned = owned_pixels(maps)
    splats = merge(maps, _evened_colours(plates, maps), owned, loss, max(1, int(budget / effort.growth)))
    targets = targets_for(splats, plates, maps, effort.sizes)
    if effort.steps:
        count = min(budget, int(effort.growth * len(splats.positions)))
        splats = fine_tune(splats, targets, effort.sizes, _steps(effort, len(plates), owned), count, advance)
    return with_shell(splats, targets, in_shell)
