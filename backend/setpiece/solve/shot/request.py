"""What the solver's process is asked about a shot, and where it leaves its masks."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ...core.values import Photo
from ...ingest.footage.base import Footage


@dataclass(frozen=True)
class ShotRequest:
    footage: Footage
    photos: tuple[Photo, ...]  # of the set
    masks: tuple[Path, ...]  # of the frames
    focal_px: float | None  # locked
    cameras: Path | None
    marker_size: float = 0.0  # metres


def moving_mask(folder: Path, number: int) -> Path:
    """In the solve's folder: black where a key frame shows something that moves, or that the user masked."""
    return folder / "moving" / f"{number}.png"
