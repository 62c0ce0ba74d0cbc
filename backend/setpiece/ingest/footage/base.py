"""What is known of a video or a sequence before it is read, and what each of its frames offers."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...core.arrays import Numbers, UInt8
from ...errors import InputError

MAX_FRAMES = 20_000  # over ten minutes at 30 frames a second
USUAL_FPS = 24.0
MAX_SIDE = 9000  # above 8K cinema cameras
_TRACKED_SIDE = 1400  # frames are tracked at a whole fraction of their size, no longer than this


@dataclass(frozen=True)
class Footage:
    path: Path  # a video, or a sequence's pattern
    width: int  # upright, in square pixels
    height: int
    count: int  # of frames; a video's is an estimate
    fps: float
    colour_space: str
    plate_suffix: str  # of a format that holds its values
    digest: str  # of its files' names, sizes and times

    def __post_init__(self) -> None:
        if self.count > MAX_FRAMES:
            raise InputError(f"{self.path} has {self.count} frames, and the limit is {MAX_FRAMES}. Cut it into shots.")
        if not 64 <= min(self.width, self.height) <= max(self.width, self.height) <= MAX_SIDE:
            raise InputError(f"{self.path} is {self.width}x{self.height}. A side must have 64 to {MAX_SIDE} pixels.")

    @property
    def shrink(self) -> int:
        """A tracked pixel's size in the footage's own. The solver measures in tracked pixels."""
        return math.ceil(max(self.width, self.height) / _TRACKED_SIDE)


class Still(Protocol):
    """One frame, upright. Its pictures are made when they are asked for."""

    @property
    def number(self) -> int:
        """On the timeline."""

    @property
    def name(self) -> str:
        """In colmap/."""

    def grey(self) -> UInt8:
        """(h, w) uint8."""

    def viewable(self) -> UInt8:
        """(h, w, 3) uint8 sRGB."""

    def values(self) -> Numbers:
        """(h, w, channels) at the footage's depth: sRGB in 8 or 16 bits, or an EXR's own half or float values."""

    def save_like(self, values: Numbers, path: Path) -> None:
        """Write such values, with this frame's colour space and nothing else of its metadata."""


def digest_of(*files: Path) -> str:
    """Footage runs to gigabytes, so its bytes are not read for this."""
    return hashlib.sha256(repr([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]).encode()).hexdigest()
