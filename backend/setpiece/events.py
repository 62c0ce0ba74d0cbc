"""What a running job tells whoever started it, one JSON object a line. Standard library only."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass

from .records import rebuild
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

_KINDS: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in (Progress, Solved, Notice, Failed, Finished)}


def within(advance: Advance, start: float, stop: float) -> Advance:
    """Reports one step's progress as part of the whole, and never backwards."""
    furthest = 0.0

    def report(done: float) -> None:
        nonlocal furthest
        furthest = max(furthest, done)
        advance(start + (stop - start) * furthest)

    return report


def to_line(event: Event) -> str:
    return json.dumps({"event": type(event).__name__.lower()} | asdict(event))


def from_line(line: str) -> Event | None:
    """The event on a line; None for anything else that a library printed."""
    try:
        data = json.loads(line)
        return rebuild(_KINDS[data["event"]], data)  # type: ignore[return-value]
    except (ValueError, KeyError, TypeError):
        return None
