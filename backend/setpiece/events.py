"""What a running job tells whoever started it. Standard library only."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .schema import Camera, LeftOut


@dataclass(frozen=True)
class Progress:
    stage: str  # for people, such as "Solving cameras"
    fraction: float  # of the stage
    overall: float  # of the job
    seconds_left: float | None  # of the job; None until there is a pace to go by


@dataclass(frozen=True)
class Solved:
    """The cameras are final. Their plates are not yet written."""

    cameras: tuple[Camera, ...]  # a shot's key frames, and then the photos
    left_out: tuple[LeftOut, ...]
    points: list[list[float]]  # at most 2,000 tie points: x, y, z, then sRGB from 0 to 1
    keys: int = 0  # how many of the cameras are key frames


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Failed:
    text: str


@dataclass(frozen=True)
class Finished:
    result: str


Event = Progress | Solved | Notice | Failed | Finished
Listener = Callable[[Event], None]
Advance = Callable[[float], None]  # a stage calls it with the share of its own work that is done


def within(advance: Advance, start: float, stop: float) -> Advance:
    """Reports one step's progress as part of the whole, and never backwards."""
    furthest = 0.0

    def report(done: float) -> None:
        nonlocal furthest
        furthest = max(furthest, done)
        advance(start + (stop - start) * furthest)

    return report
