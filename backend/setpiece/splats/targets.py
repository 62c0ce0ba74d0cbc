"""The photos as the splats are fitted to them: at several sizes, and with what each pixel shows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import exposure
from ..camera.maps import DepthMap, Plate
from ..camera.view import View, resize
from ..core.arrays import Float32, Floats, UInt8
from ..core.paged import PagedList
from ..core.threads import each, few_at_a_time
from ..core.values import Splats
from .loss import BACKGROUND, GAP, IGNORED, OUTLINE, RIM, SURFACE, WINDOW
from .render import Render, grey_table

SKETCH_PIXELS = 20_000
# In a sketch's pixels. The fine-tuning closes narrower gaps than SMALL_GAP. In a wider one, splats that cover less than
# ISLAND are floaters, and within RIM_WIDTH of it the sketch is too coarse to tell where the surface ends.
SMALL_GAP, ISLAND, RIM_WIDTH = 7, 11, 5
OUTLINE_WIDTH = 0.016  # over a picture's mean side: the band in which the background's mask may be wrong


@dataclass(frozen=True)
class Level:
    """A photo at one size."""

    view: View
    planes: UInt8  # (4, h, w): the colour, and what each pixel shows as `loss` names it
    background: Floats  # (3,) its colour beside the outline, from 0 to 1


@dataclass(frozen=True)
class Target:
    levels: tuple[Level, ...]  # from the largest down
    gain: Floats  # (3,) from the photo's exposure to the splats'

    def nearest(self, pixels: int) -> Level:
        return min(self.levels, key=lambda level: abs(np.log(level.planes[0].size / pixels)))


def lights(plates: Sequence[Plate], depths: Iterable[Float32]) -> list[exposure.Exposure]:
    """From each plate's depth at any size, with 0 for none."""
    thumbnails = list(each(lambda plate: plate.read(plate.view.within(exposure.PIXELS)), plates))
    small = [
        cv2.resize(depth, (picture.view.width, picture.view.height), interpolation=cv2.INTER_NEAREST_EXACT)
        * ~plate.ignored(picture.view)
        for plate, picture, depth in zip(plates, thumbnails, depths, strict=True)
    ]
    return exposure.even_out(thumbnails, small)


def _sketch(splats: Splats, plate: Plate) -> Float32:
    """How deep the splats are as a plate sees them; 0 where they leave it bare."""
    view = plate.view.within(SKETCH_PIXELS)
    depth, _, _, clear = Render(grey_table(splats, view.project(splats.positions)[1].clip(0)), view).image
    return np.where(clear < 0.5, depth / (1 - clear.clip(max=0.5)), 0)


def _background_colour(planes: UInt8) -> Floats:
    beside = (planes[3] == BACKGROUND) & (cv2.dilate((planes[3] == OUTLINE).view(np.uint8), _square(3)) > 0)
    return np.median(planes[:3, beside], axis=1) / 255 if beside.any() else np.zeros(3)


def _levels(plate: Plate, sizes: Collection[int], masks: Sequence[tuple[int, UInt8]]) -> tuple[Level, ...]:
    """`masks` pairs what pixels show with 1 where they do, at any size. Later ones prevail."""
    largest, levels = plate.read(plate.view.within(max(sizes))), []
    area = largest.view.width * largest.view.height
    for size in [area, *(size for size in sorted(sizes, reverse=True) if size < area / 1.2)]:
        view = largest.view.within(size)
        view = view.resized(max(view.width, 2 * WINDOW), max(view.height, 2 * WINDOW))
        planes = np.zeros((4, view.height, view.width), np.uint8)
        planes[:3] = cv2.split(largest.seen_as(view).pixels)
        for kind, mask in masks:
            planes[3][resize(mask * np.uint8(255), view.width, view.height) > 127] = kind
        planes[3][plate.ignored(view)] = IGNORED
        levels.append(Level(view, planes, _background_colour(planes)))
    return tuple(levels)


def _square(side: int) -> UInt8:
    return np.ones((side, side), np.uint8)


def _masks(sketch: Float32, own: DepthMap | None) -> list[tuple[int, UInt8]]:
    """As `_levels` takes them. Only a plate's `own` map can tell floaters in a gap from a thin part or an outline."""
    bare = cv2.morphologyEx((sketch == 0).view(np.uint8), cv2.MORPH_OPEN, _square(SMALL_GAP))
    if own is None:
        return [(RIM, bare)]
    background = own.background.view(np.uint8)
    near_background = cv2.dilate(resize(background * np.uint8(255), *bare.shape[::-1]), _square(ISLAND)) > 0
    gaps = cv2.morphologyEx(bare * ~near_background, cv2.MORPH_CLOSE, _square(ISLAND))
    rims = bare | cv2.dilate(gaps, _square(RIM_WIDTH))
    outline = cv2.morphologyEx(background, cv2.MORPH_GRADIENT, _square(int(OUTLINE_WIDTH * background.size**0.5) | 1))
    return [
        (RIM, rims),
        (GAP, gaps),
        (SURFACE, own.trusted.view(np.uint8)),
        (BACKGROUND, background),
        (OUTLINE, outline),
    ]


def targets_for(
    splats: Splats, plates: Sequence[Plate], maps: Sequence[DepthMap], sizes: Collection[int]
) -> Sequence[Target]:
    """One for each of the plates, if `sizes` gives numbers of pixels to fit at; else small ones for those with maps."""
    map_of = {depth_map.plate: index for index, depth_map in enumerate(maps)}
    numbers = range(len(plates)) if sizes else list(map_of)
    chosen = [plates[number] for number in numbers]
    depths = list(each(lambda plate: _sketch(splats, plate), chosen))
    gains = [light.gain for light in lights(chosen, depths)]

    def target(index: int) -> Target:
        masks = _masks(depths[index], maps[map_of[numbers[index]]] if numbers[index] in map_of else None)
        return Target(_levels(chosen[index], sizes or [SKETCH_PIXELS], masks), gains[index])

    return PagedList(few_at_a_time(target, range(len(chosen))))
