"""Mask files: which photo each is for, and what it hides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from PIL import Image

from ..core.arrays import Bools
from .folders import as_text, visible_files
from .limits import Unusable, refused
from .pictures import opened
from .sequences import PHOTO_SUFFIXES

_SHAPE_SLACK = 0.01  # of the aspect ratio, for a mask that was made at a lower resolution


def masks_for(names: Collection[str], folder: Path) -> dict[str, Path]:
    """The mask of each name that has one: `a/b.jpg.png` or `a/b.png`, or the same without `a/` if that is clear."""
    paths = {name: PurePosixPath(name) for name in names}
    files = {as_text(file.stem).casefold(): file for file in _pictures(folder)}
    for inner in {path.parent for path in paths.values() if path.parent.name}:
        if (folder / inner).is_dir():
            files |= {as_text(f"{inner}/{file.stem}").casefold(): file for file in _pictures(folder / inner)}
    namesakes = Counter(path.name.casefold() for path in paths.values())
    masks = {}
    for name, path in paths.items():
        keys = [name, str(path.parent / path.stem)] + [path.name, path.stem] * (namesakes[path.name.casefold()] == 1)
        if found := next((files[key.casefold()] for key in keys if key.casefold() in files), None):
            masks[name] = found
    return masks


def read_mask_file(path: Path, width: int, height: int) -> Bools:
    """(height, width) bool, True where the mask is black or transparent. Raises InputError if it does not fit."""
    with refused(f"The mask {path} cannot be used."):
        return resized(hidden_by(path, (width, height)), (width, height))


def hidden_by(path: Path, size: tuple[int, int], turn: Image.Transpose | None = None) -> Bools:
    """Bool at the mask's own size. A mask that lies on its side, as its photo is stored, gets the photo's `turn`."""
    with opened(path) as mask:
        pixels, transparent = mask.pixels(), mask.transparent()
    brightness = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    hidden = brightness <= (0 if brightness.max() < 8 else brightness.max() // 2)  # masks of labels hold 0, 1, 2
    if transparent is not None:
        hidden |= transparent
    if not _fits(hidden, size) and turn is not None:
        hidden = np.asarray(Image.fromarray(hidden).transpose(turn))
    if not _fits(hidden, size):
        height, width = brightness.shape
        raise Unusable(f"It is {width} by {height} pixels, which is not the shape of {size[0]} by {size[1]}.")
    return hidden


def resized(hidden: Bools, size: tuple[int, int]) -> Bools:
    if hidden.shape[::-1] == size:
        return hidden
    how = cv2.INTER_AREA if size[0] < hidden.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(hidden * np.uint8(255), size, interpolation=how) > 127


def _fits(hidden: Bools, size: tuple[int, int]) -> bool:
    height, width = hidden.shape
    return bool(abs(width * size[1] / (height * size[0]) - 1) <= _SHAPE_SLACK + 1 / min(width, height))


def _pictures(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if file.suffix.lower() in PHOTO_SUFFIXES]
