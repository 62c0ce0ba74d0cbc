"""Reading a numbered sequence."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...core.arrays import Floats, Ints, Numbers, UInt8
from ...errors import InputError
from .. import dpx
from ..colour import SRGB, ToSrgb, gain_for, unchanged, viewable
from ..exr import Exr, read_exr
from ..folders import as_text
from ..limits import refused
from ..pictures import opened
from ..sequences import frames_of
from .base import USUAL_FPS, Footage, digest_of
from .saving import save_floats, save_integers

_LOSSLESS = (".png", ".tif", ".tiff", ".dpx")  # which may have 16 bits. Their plates are PNG


@dataclass(frozen=True)
class _File:
    number: int
    path: Path

    @property
    def name(self) -> str:
        return as_text(self.path.name)


@dataclass(frozen=True)
class IntegerStill(_File):
    size: tuple[int, int] | None = None  # that it must have
    to_srgb: ToSrgb = unchanged  # for what OpenCV decodes
    colour_space = SRGB

    def grey(self) -> UInt8:
        return cv2.cvtColor(self.viewable(), cv2.COLOR_RGB2GRAY)

    def viewable(self) -> UInt8:
        with refused(f"{self.path} cannot be used."), opened(self.path) as file:
            return _checked(file.pixels(), self.size, self.path)

    def values(self) -> Ints:
        if (suffix := self.path.suffix.lower()) not in _LOSSLESS:
            return self.viewable()
        if suffix == ".dpx":
            with refused(f"{self.path} cannot be used."):
                return _checked(dpx.decode(self.path.read_bytes()), self.size, self.path)
        values = cv2.imdecode(np.fromfile(self.path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
        if values is None or values.dtype.kind != "u":
            raise InputError(f"{self.path} cannot be read as 8 or 16 bits. Give float frames as EXR.")
        return _checked(self.to_srgb(values), self.size, self.path)

    def save_like(self, values: Ints, path: Path) -> None:
        save_integers(values, path)


@dataclass(frozen=True)
class ExrStill(_File):
    size: tuple[int, int] | None = None
    gain: float = 1.0  # for viewing

    @cached_property
    def _exr(self) -> Exr:
        return read_exr(self.path)

    @property
    def colour_space(self) -> str:
        return self._exr.colour_space

    def grey(self) -> UInt8:
        return cv2.cvtColor(self.viewable(), cv2.COLOR_RGB2GRAY)

    def viewable(self) -> UInt8:
        return viewable(self.values(), self.colour_space, self.gain)

    def values(self) -> Floats:
        return _checked(self._exr.values, self.size, self.path)

    def save_like(self, values: Floats, path: Path) -> None:
        save_floats(dict(zip("RGBA", values.transpose(2, 0, 1), strict=False)), path, self._exr.colour_header)


def _checked(pixels: Numbers, size: tuple[int, int] | None, path: Path) -> Numbers:
    height, width = pixels.shape[:2]
    if size and size != (width, height):
        raise InputError(f"{path} is {width}x{height}, and the sequence's first frame is {size[0]}x{size[1]}.")
    return pixels


def _is_exr(pattern: Path) -> bool:
    return pattern.suffix.lower() == ".exr"


def open_sequence(pattern: Path) -> Footage:
    if not (files := frames_of(pattern)):
        raise InputError(f"No file fits {pattern}.")
    first = (ExrStill if _is_exr(pattern) else IntegerStill)(*next(iter(files.items())))
    height, width = first.grey().shape
    suffix = ".exr" if _is_exr(pattern) else ".png" if pattern.suffix.lower() in _LOSSLESS else ".jpg"
    return Footage(
        pattern, width, height, len(files), USUAL_FPS, first.colour_space, suffix, digest_of(*files.values())
    )


def read_sequence(footage: Footage, tell: Callable[[str], None]) -> Iterator[IntegerStill | ExrStill]:
    files, size = frames_of(footage.path), (footage.width, footage.height)
    if missing := max(files) - min(files) + 1 - len(files):
        tell(f"{missing} frames are missing from the sequence. They have no camera and no plate.")
    if not _is_exr(footage.path):
        with refused(f"{files[min(files)]} cannot be used."), opened(files[min(files)]) as first:
            return (IntegerStill(*file, size, first.to_srgb) for file in files.items())
    gain = gain_for(read_exr(files[min(files)]).values)
    return (ExrStill(*file, size, gain) for file in files.items())
