"""The splats stage: merge the predicted Gaussians, fine-tune them, and add the distant shell."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
import torch

from ..camera import exposure
from ..camera.maps import DepthMap, Plate
from ..camera.view import resize
from ..core.device import with_fallback
from ..core.effort import Effort
from ..core.paged import PagedList
from ..core.threads import each
from ..core.values import Array, Splats
from ..events import Advance
from .fine_tuning import Target, fine_tune
from .merge import merge
from .render import device_for, render_values
from .shell import with_shell

SHELL_SHARE, MOST_IN_SHELL = 0.04, 8000
ENOUGH_PHOTOS = 10  # fewer get fewer steps, since more would only fit the splats to those photos
FEWEST_ROUNDS = 4  # times that the fine-tuning sees each photo
SKETCH_PIXELS, SMALL_GAP = (
    20_000,
    7,
)  # the fine-tuning closes gaps that are narrower than this in a picture of that size
ROOM_TO_SPLIT = 0.6  # of the budget that the merge may use when a fine-tuning follows


def _sketch(merged: Splats, plate: Plate) -> Array:
    """How deep the splats are as a plate sees them; 0 where they leave it bare."""
    view = plate.view.within(SKETCH_PIXELS)
    depth, clear = render_values(merged, view.project(merged.positions)[1].clip(0), view)
    return np.where(clear < 0.5, depth / (1 - clear.clip(max=0.5)), 0)


def _lights(plates: Sequence[Plate], depths: Iterable[Array]) -> list[exposure.Exposure]:
    """From each plate's depth at any size, with 0 for none."""
    thumbnails = list(each(lambda plate: plate.read(plate.view.within(exposure.PIXELS)), plates))
    small = [
        cv2.resize(depth, (picture.view.width, picture.view.height), interpolation=cv2.INTER_NEAREST_EXACT)
        * ~plate.ignored(picture.view)
        for plate, picture, depth in zip(plates, thumbnails, depths, strict=True)
    ]
    return exposure.even_out(thumbnails, small)


def _evened_colours(plates: Sequence[Plate], maps: Sequence[DepthMap]) -> Sequence[Array]:
    own = [plates[m.plate] for m in maps]
    lights = _lights(own, (np.where(m.trusted, m.depth, 0) for m in maps))
    return PagedList(
        each(lambda i: exposure.corrected(own[i].read(maps[i].view).pixels, lights[i].local), range(len(maps)))
    )


def _targets(merged: Splats, plates: Sequence[Plate], maps: Sequence[DepthMap], effort: Effort) -> Sequence[Target]:
    """Every plate for a fine-tuning; those with a map are enough for the shell."""
    map_of = {plates[m.plate].path: index for index, m in enumerate(maps)}
    plates = plates if effort.fine_tune_steps else [plates[m.plate] for m in maps]
    depths = list(each(lambda plate: _sketch(merged, plate), plates))
    lights = _lights(plates, depths)

    def target(index: int) -> Target:
        plate = plates[index]
        view = plate.view.within(effort.splat_pixels)
        gaps = cv2.morphologyEx(
            (depths[index] == 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((SMALL_GAP,) * 2, np.uint8)
        )
        background = maps[map_of[plate.path]].background if plate.path in map_of else 0 * gaps
        background, bare = (resize(mask * np.uint8(255), view.width, view.height) > 127 for mask in (background, gaps))
        return Target(plate.read(view), lights[index].gain, background, background | bare, plate.ignored(view))

    return PagedList(each(target, range(len(plates))))


def build_splats(
    plates: Sequence[Plate], maps: Sequence[DepthMap], effort: Effort, budget: int,
    device: torch.device, advance: Advance, tell: Callable[[str], None],
) -> Splats:  # fmt: skip
    torch.set_num_threads(1)  # torch's threads would spin while ours draw
    in_shell = min(MOST_IN_SHELL, round(SHELL_SHARE * budget))
    budget -= in_shell
    merged = merge(
        maps, _evened_colours(plates, maps), round(budget * ROOM_TO_SPLIT) if effort.fine_tune_steps else budget
    )
    splats, targets = merged, _targets(merged, plates, maps, effort)
    if effort.fine_tune_steps:
        steps = max(
            effort.fine_tune_steps * min(len(plates), ENOUGH_PHOTOS) // ENOUGH_PHOTOS, FEWEST_ROUNDS * len(plates)
        )
        splats = with_fallback(
            lambda on: fine_tune(merged, targets, steps, budget, on, advance), device_for(device), tell
        )
    return with_shell(splats, targets, in_shell)
