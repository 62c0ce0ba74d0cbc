"""The splats stage: merge the predicted Gaussians, polish them, and add the distant shell."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch

from ..core import exposure
from ..core.camera import View, resize
from ..core.device import with_fallback
from ..core.effort import Effort
from ..core.frames import DepthMap, Plate
from ..core.threads import each
from ..core.values import Array, Splats
from ..events import Advance
from .merge import merge
from .polish import Target, polish
from .shell import with_shell

SHELL_SHARE, MOST_IN_SHELL = 0.04, 8000
ENOUGH_PHOTOS = 10  # fewer get fewer steps, since more would only fit the splats to those photos
FEWEST_ROUNDS = 4  # times that the polish sees each photo
ROOM_TO_SPLIT = 0.6  # of the budget that the merge may use when a polish follows


def _exposures(plates: Sequence[Plate], maps: Sequence[DepthMap]) -> tuple[list[exposure.Exposure], list[Array]]:
    """Each plate's exposure and a small mask of its void. A plate with no depth map borrows from its neighbours'."""
    own = {depth_map.plate: depth_map for depth_map in maps}

    def sketch(index: int) -> tuple[Array, Array]:
        view = plates[index].view.within(exposure.PIXELS)
        if index in own:
            depth = np.where(own[index].trusted, own[index].depth, 0).astype(np.float32)
            return cv2.resize(depth, (view.width, view.height), interpolation=cv2.INTER_NEAREST_EXACT), own[index].void
        depth = _borrowed_depth(view, maps)
        return depth, depth == 0

    depths, voids = zip(*each(sketch, range(len(plates))), strict=True)
    thumbnails = list(each(lambda plate: plate.read(plate.view.within(exposure.PIXELS)), plates))
    return exposure.even_out(thumbnails, depths), list(voids)


def _borrowed_depth(view: View, maps: Sequence[DepthMap]) -> Array:
    nearest = np.full((view.height, view.width), np.inf, np.float32)
    for other in sorted(maps, key=lambda m: np.abs(m.view.world_to_camera - view.world_to_camera).sum())[:4]:
        small = other.view.within(8 * exposure.PIXELS)
        depth = cv2.resize(
            np.where(other.void, 0, other.depth), (small.width, small.height), interpolation=cv2.INTER_NEAREST_EXACT
        )
        points = small.lift(depth)[depth > 0]
        pixels, distance = view.project(points[view.shows(points)])
        np.minimum.at(nearest, tuple(pixels.astype(int).T[::-1]), distance.astype(np.float32))
    return np.nan_to_num(nearest, posinf=0)


def build_splats(
    plates: Sequence[Plate], maps: Sequence[DepthMap], effort: Effort, budget: int,
    device: torch.device, advance: Advance, tell: Callable[[str], None],
) -> Splats:  # fmt: skip
    torch.set_num_threads(1)  # torch's threads would spin while ours draw
    lights, voids = _exposures(plates, maps)
    in_shell = min(MOST_IN_SHELL, round(SHELL_SHARE * budget))
    budget -= in_shell

    def target(index: int) -> Target:
        view = plates[index].view.within(effort.splat_pixels)
        void = resize(voids[index] * np.uint8(255), view.width, view.height) > 127
        return Target(plates[index].read(view), lights[index].gain, void)

    colours = list(each(lambda m: exposure.corrected(plates[m.plate].read(m.view).pixels, lights[m.plate].local), maps))
    merged = merge(maps, colours, round(budget * ROOM_TO_SPLIT) if effort.polish_steps else budget)
    splats, targets = merged, list(each(target, range(len(plates))))
    if effort.polish_steps:
        steps = max(effort.polish_steps * min(len(plates), ENOUGH_PHOTOS) // ENOUGH_PHOTOS, FEWEST_ROUNDS * len(plates))
        where = device if device.type == "cuda" else torch.device("cpu")
        splats = with_fallback(lambda on: polish(merged, targets, steps, budget, on, advance), where, tell)
    return with_shell(splats, targets, in_shell)
