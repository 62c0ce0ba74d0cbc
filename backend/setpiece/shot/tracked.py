"""What the solver's process is asked about a shot, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..core.values import Photo, Solve
from ..schema import Frame
from .footage import Footage

TRACKED_FILE = "shot.npz"


@dataclass(frozen=True)
class Request:
    footage: Footage
    photos: tuple[Photo, ...]  # of the set
    masks: tuple[Path, ...]  # of the frames
    focal_px: float | None  # locked
    cameras: Path | None


@dataclass(frozen=True)
class Tracked:
    frames: tuple[Frame, ...]
    keys: tuple[int, ...]  # indices into `frames`
    solve: Solve  # of those key frames and then the set photos; its lenses are those of all frames too
    parallax: bool
    notices: tuple[str, ...]


def moving_mask(folder: Path, number: int) -> Path:
    """In the solve's folder: black where a key frame shows something that moves, or that the user masked."""
    return folder / "moving" / f"{number}.png"
