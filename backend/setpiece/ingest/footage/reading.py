"""Footage of either kind, and its masks."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from ...core.arrays import Bools
from ...errors import InputError
from ..folders import visible_files
from ..masks import read_mask_file
from ..sequences import PHOTO_SUFFIXES, is_pattern
from .base import Footage, Still
from .sequence import open_sequence, read_sequence
from .video import open_video, read_video


def open_footage(path: Path) -> Footage:
    return open_sequence(path) if is_pattern(path) else open_video(path)


def read_footage(footage: Footage, tell: Callable[[str], None]) -> Iterator[Still]:
    return read_sequence(footage, tell) if is_pattern(footage.path) else read_video(footage, tell)


def find_masks(folder: Path, of_photos: Collection[Path | None]) -> tuple[Path, ...]:
    """The pictures in a folder of masks that no set photo has taken."""
    files = [file.absolute() for file in visible_files(folder) if file.suffix.lower() in PHOTO_SUFFIXES]
    if not files:
        raise InputError(f"{folder} holds no masks.")
    return tuple(sorted(set(files) - {mask.absolute() for mask in of_photos if mask}))


def mask_reader(masks: Sequence[Path], footage: Footage) -> Callable[[Still], Bools | None]:
    """One mask without a number serves all frames. Numbered ones go by the frames' numbers, or from 0 in a video."""
    by_number = {}
    for mask in masks:
        if number := re.search(r"(\d+)(\.[a-zA-Z]+)+$", mask.name):
            by_number[int(number[1])] = mask
        elif len(masks) > 1:
            raise InputError(f"The mask {mask} has neither a frame's number nor a photo's name.")
    offset = 1 if 0 in by_number and not is_pattern(footage.path) else 0
    size = footage.width // footage.shrink, footage.height // footage.shrink
    read = functools.lru_cache(1)(lambda path: read_mask_file(path, *size))

    def mask_of(still: Still) -> Bools | None:
        path = by_number.get(still.number - offset) if by_number else next(iter(masks), None)
        return read(path) if path else None

    return mask_of
