"""What the solve stage hands on, whether it had photos alone or a shot too."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .core.values import Solve
from .events import Advance
from .schema import Camera, Shot

ABOUT_FILE = "about.npz"  # in a mesh or splats stage: its entry for scene.json


@dataclass(frozen=True)
class Located:
    solve: Solve
    views: tuple[Camera, ...]  # one for each that the solve placed: a shot's key frames, and the photos
    cameras: tuple[Camera, ...]  # the photos'
    shot: Shot | None
    no_depth: str | None  # why there can be no mesh and no splats
    write_plates: Callable[[Path, Advance], None]
