"""A shot as `scene.json` has it, and the pass over the footage that writes its files."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from ..core.camera import remap
from ..core.threads import each
from ..core.values import Array
from ..events import Advance, within
from ..ingest.folders import as_text
from ..schema import Lens, Shot
from ..sequences import numbered
from .footage import Footage, Still
from .lens_maps import in_footage, overscan, plate_of, write_st_maps
from .prefetch import streamed
from .reading import read_footage
from .tracked import Tracked


def shot_of(footage: Footage, tracked: Tracked, fps: float, sensor_mm: float) -> Shot:
    lenses = [tracked.solve.lenses[lens] for lens in dict.fromkeys(frame.lens for frame in tracked.frames)]
    margins, number = overscan(lenses), ".####" if len(lenses) > 1 else ""
    return Shot(
        name=as_text(footage.path.name),
        fps=fps or footage.fps,
        frames=tracked.frames,
        pinhole=plate_of(lenses[0], margins),
        overscan=margins,
        plate=f"shot/plate.####{footage.plate_suffix}",
        colour_space=footage.colour_space,
        undistort=f"shot/undistort{number}.exr",
        redistort=f"shot/redistort{number}.exr",
        parallax=tracked.parallax,
        sensor_mm=sensor_mm,
    )


def write_shot(
    footage: Footage, shot: Shot, lenses: Sequence[Lens], also: Callable[[Still], None], folder: Path, advance: Advance
) -> None:
    """A frame that was not solved takes the lens of the next that was. `also` is shown every frame."""
    numbers = np.array([frame.number for frame in shot.frames])
    maps = {numbered(shot.undistort, frame.number): frame for frame in shot.frames}
    share = len(maps) * 4 / (len(maps) * 4 + footage.count)  # of the time

    @functools.lru_cache(1)
    def sources(lens: Lens) -> tuple[Array, Array]:
        pixels = in_footage(lens, plate_of(lens, shot.overscan))
        whole, fractions = cv2.convertMaps(pixels - np.float32(0.5), None, cv2.CV_16SC2)  # type: ignore[call-overload]
        return whole, fractions

    def write_plate(still: Still) -> None:
        frame = shot.frames[min(int(numbers.searchsorted(still.number)), len(numbers) - 1)]
        plate = _resampled(still.values(), *sources(lenses[frame.lens]))
        still.save_like(plate, folder / numbered(shot.plate, still.number))
        also(still)

    def write_maps(name: str) -> None:
        lens, other = lenses[maps[name].lens], numbered(shot.redistort, maps[name].number)
        write_st_maps(lens, plate_of(lens, shot.overscan), folder / name, folder / other, compact=len(maps) > 1)

    (folder / shot.plate).parent.mkdir()
    for done, _ in enumerate(each(write_maps, maps), 1):
        advance(share * done / len(maps))
    report = within(advance, share, 1)
    for done, _ in enumerate(streamed(write_plate, read_footage(footage, lambda text: None)), 1):
        report(min(1, done / footage.count))


def _resampled(values: Array, whole: Array, fractions: Array) -> Array:
    """Beyond the footage its edge goes on, or a pincushion lens would leave a black strip inside the frame.

    Linear light keeps within its neighbours' range, or a lamp would get a negative rim.
    """
    work = values.astype(np.float32) if values.dtype == np.float16 else values
    plate = remap(work, whole, fractions)
    if work.dtype == np.float32:
        low, high = (
            cv2.remap(limit(work, None), whole, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload,arg-type]
            for limit in (cv2.erode, cv2.dilate)
        )
        plate = np.fmin(np.fmax(plate, low), high)  # unlike `clip`, these mend the NaN that an infinity spreads
    return plate.astype(values.dtype, copy=False)
