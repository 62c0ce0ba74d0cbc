"""A shot as `scene.json` has it, and the pass over the footage that writes its files."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from ..camera.undistort import fixed_point, in_picture, overscan, overscanned, remap
from ..core.arrays import Int16, UInt8, UInt16
from ..core.threads import each
from ..core.values import Solution
from ..events import Advance, within
from ..ingest.folders import as_text
from ..ingest.footage.base import Footage, Still
from ..ingest.footage.prefetch import streamed
from ..ingest.sequences import numbered
from ..schema import Lens, Shot
from .st_maps import write_st_maps


def shot_of(footage: Footage, solution: Solution, fps: float, sensor_mm: float) -> Shot:
    lenses = [solution.solve.lenses[lens] for lens in dict.fromkeys(frame.lens for frame in solution.frames)]
    margins, number = overscan(lenses), ".####" if len(lenses) > 1 else ""
    return Shot(
        name=as_text(footage.path.name),
        fps=fps or footage.fps,
        frames=solution.frames,
        pinhole=overscanned(lenses[0], margins),
        overscan=margins,
        plate=f"shot/plate.####{footage.plate_suffix}",
        colour_space=footage.colour_space,
        undistort=f"shot/undistort{number}.exr",
        redistort=f"shot/redistort{number}.exr",
        parallax=solution.parallax,
        sensor_mm=sensor_mm,
    )


def write_shot(
    footage: Footage, shot: Shot, lenses: Sequence[Lens], also: Callable[[Still], None], folder: Path, advance: Advance
) -> None:
    """A frame that was not solved takes the lens of the next that was. `also` is shown every frame."""
    from ..ingest.footage.reading import read_footage  # its libraries take a tenth of a second to load

    numbers = np.array([frame.number for frame in shot.frames])
    maps = {numbered(shot.undistort, frame.number): frame for frame in shot.frames}
    share = len(maps) * 4 / (len(maps) * 4 + footage.count)  # of the time

    @functools.lru_cache(1)
    def sources(lens: Lens) -> tuple[Int16, UInt16]:
        return fixed_point(in_picture(lens, overscanned(lens, shot.overscan)))

    def write_plate(still: Still) -> None:
        frame = shot.frames[min(int(numbers.searchsorted(still.number)), len(numbers) - 1)]
        plate = _resampled(still.values(), *sources(lenses[frame.lens]))
        still.save_like(plate, folder / numbered(shot.plate, still.number))
        also(still)

    def write_maps(name: str) -> None:
        lens, other = lenses[maps[name].lens], numbered(shot.redistort, maps[name].number)
        write_st_maps(lens, overscanned(lens, shot.overscan), folder / name, folder / other, compact=len(maps) > 1)

    (folder / shot.plate).parent.mkdir()
    for done, _ in enumerate(each(write_maps, maps), 1):
        advance(share * done / len(maps))
    report = within(advance, share, 1)
    for done, _ in enumerate(streamed(write_plate, read_footage(footage, lambda text: None)), 1):
        report(min(1, done / footage.count))


def _resampled(values: UInt8, whole: Int16, fractions: UInt16) -> UInt8:
    """Beyond the footage its edge goes on, or a pincushion lens would leave a black strip inside the frame.

    Linear light keeps within its neighbours' range, or a lamp would get a negative rim.
    """
    work = values.astype(np.float32) if values.dtype == np.float16 else values
    plate = remap(work, whole, fractions)
    if work.dtype == np.float32:
        low, high = (
            cv2.remap(limit(work, None), whole, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            for limit in (cv2.erode, cv2.dilate)
        )
        plate = np.fmin(np.fmax(plate, low), high)  # unlike `clip`, these mend the NaN that an infinity spreads
    return plate.astype(values.dtype, copy=False)
