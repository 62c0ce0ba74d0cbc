"""What a model proposes, as it passes from torch's process to the solver's."""

from __future__ import annotations

from dataclasses import dataclass

from ..core.arrays import Float64, Floats
from ..core.values import Photo, Solve


@dataclass(frozen=True)
class Proposal:
    """One photo's camera and depth, in the frame that all proposals of a request share."""

    photo: int
    world_to_camera: Float64  # (3, 4)
    focal: float  # in the photo's pixels
    depth: Floats  # (h, w) float16 over the whole photo, in units of `scale`; NaN where the model is unsure
    scale: float


@dataclass(frozen=True)
class GuidedRequest:
    photos: tuple[Photo, ...]
    proposals: tuple[Proposal, ...]  # in the photos' order
    held: Solve | None  # cameras that stay as they are
    rival: int = 0  # how many photos matching placed; a solve from nothing must check more
