"""The plates stage: the photos', a shot's with its ST maps, and its key frames' for the stages that follow."""

from __future__ import annotations

from pathlib import Path

from ..events import Advance, within
from ..export.plates import write_plate, write_plates
from ..export.shot_plates import write_shot
from ..ingest.footage.base import Still
from ..ingest.masks import read_mask_file
from ..solve.shot.request import moving_mask
from .run import Run


def write_all_plates(run: Run, work: Path, advance: Advance) -> None:
    footage, lenses, keys = run.inputs.footage, run.solution.solve.lenses, run.keys

    def write_key(still: Still) -> None:
        if key := keys.get(still.number):
            mask, lens = moving_mask(run.folders["solve"], still.number), lenses[key.lens]
            ignored = read_mask_file(mask, lens.width, lens.height) if mask.exists() else None
            write_plate(still.viewable(), ignored, lens, key, work)

    share = len(run.cameras) / (len(run.cameras) + (footage.count / 4 if footage else 0))
    write_plates(run.inputs.photos, run.photo_solve, run.cameras, work, within(advance, 0, share))
    if footage and run.shot:
        write_shot(footage, run.shot, lenses, write_key, work, within(advance, share, 1))
