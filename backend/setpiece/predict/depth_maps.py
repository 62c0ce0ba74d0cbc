"""The predict stage: a forward pass for each photo that adds something, then a check of each against the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..camera.maps import DepthMap, Plate
from ..camera.view import Picture
from ..core.arrays import Numbers
from ..core.effort import Effort
from ..core.paged import PagedList
from ..core.threads import each
from ..core.values import Solve
from ..errors import InputError
from ..events import Advance, within
from .agreement import cross_check
from .background import grow_background
from .neighbours import Plan, plan, thin_out
from .network import Network
from .planes import flatten
from .sharpen import sharpen
from .stereo import WIDEST_STEP, Stereo

NETWORK_SHARE = 0.6  # of the time, where the photos are then matched again
LARGEST_SWEEP = 260_000  # pixels
GRAZING = 0.12  # a surface at a smaller cosine to the line of sight is the smear across a depth edge
NEAREST_TO_INFINITY = 0.7  # pixels of disparity below which a depth means nothing


def make_plans(plates: Sequence[Plate], solve: Solve, effort: Effort) -> list[Plan]:
    """One for each plate that needs a depth map."""
    seen = [placed.seen for placed in solve.placed]
    if plans := thin_out(plan([plate.view for plate in plates], solve.points, seen), effort.overlap):
        return plans
    raise InputError("No two photos show one surface from two places, so there is no depth. Try --only cameras.")


def stereo_sets(plates: Sequence[Plate], plans: Sequence[Plan], effort: Effort) -> dict[int, Callable[[], Stereo]]:
    """For each plan's plate, what fetches its stereo set."""

    def read(index: int) -> Picture:
        return plates[index].read(plates[index].view.within(effort.depth_pixels))

    needed = sorted({index for each_plan in plans for index in (each_plan.reference, *each_plan.sources)})
    pictures = PagedList(each(read, needed))

    def stereo(chosen: Plan) -> Stereo:
        """The sweep has half the sides of the depth map; a quarter if that is large or the photos are far apart."""
        reference, *sources = (pictures[needed.index(index)] for index in (chosen.reference, *chosen.sources))
        pixels = reference.view.width * reference.view.height / 4
        found = Stereo(reference, tuple(sources), reference.view.within(pixels, 2), chosen.ties)
        if pixels > LARGEST_SWEEP or found.sweep.step > 1.1 * WIDEST_STEP:
            return replace(found, base=reference.view.within(pixels / 4, 2))
        return found

    return {chosen.reference: partial(stereo, chosen) for chosen in plans}


@torch.inference_mode()
def depth_map(network: Network, index: int, stereo: Stereo, plate: Plate | None = None) -> DepthMap:
    """At about the size of the reference picture, and less what its plate's mask hides."""
    doublings = int(np.log2(1.3 * stereo.reference.view.width / stereo.base.width))
    level, detail = network(stereo, doublings)
    view, disparity = level.picture.view, detail.disparity.clamp(min=1e-3)

    def array(tensor: torch.Tensor, kind: torch.dtype = torch.float32) -> Numbers:
        return tensor[0].permute(1, 2, 0).squeeze(2).to(kind).contiguous().cpu().numpy()

    facing = -np.einsum("yxk,yxk->yx", array(detail.normal), view.rays())
    error = array(detail.doubt.exp() / disparity)
    background = (array(detail.background) > 0) | (array(disparity) < NEAREST_TO_INFINITY)
    ignored = plate.ignored(view) if plate else np.zeros_like(background)
    background = grow_background(background & ~ignored, error, level.picture.pixels)
    return DepthMap(
        index,
        view,
        depth=array(level.unit / disparity),
        error=error,
        opacity=array(detail.opacity.sigmoid() * 255, torch.uint8),
        normal=array((detail.normal * 127).round(), torch.int8),
        stretch=array((detail.stretch.exp() * 32).clamp(32, 255), torch.uint8),
        background=background,
        trusted=~background & (facing > GRAZING),
    ).without(ignored)


def predict(
    plates: Sequence[Plate], solve: Solve, effort: Effort, device: torch.device, advance: Advance
) -> Sequence[DepthMap]:
    torch.set_num_threads(1)  # photos run side by side, which is faster and gives one result on any number of cores
    plans, share = make_plans(plates, solve, effort), NETWORK_SHARE if effort.match_pixels else 1
    sets, network = stereo_sets(plates, plans, effort), Network.load().to(device)
    run = map if device.type == "mps" else each  # torch's MPS backend is not safe to call from several threads

    def passes() -> Iterator[DepthMap]:
        for done, found in enumerate(run(lambda i: depth_map(network, i, sets[i](), plates[i]), sets), 1):
            yield found
            advance(share * done / (len(sets) + 1))

    maps: Sequence[DepthMap] = PagedList(passes())
    if effort.match_pixels:
        maps = sharpen(maps, plates, effort.match_pixels, within(advance, share, 1))
    return cross_check(flatten(maps))
