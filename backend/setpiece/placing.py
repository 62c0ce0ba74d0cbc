"""The solve stage for photos."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .core.values import Photo, Solve
from .events import Advance
from .options import Options
from .solver_process import run_apart

SOLVE_FILE = "solve.npz"


@dataclass(frozen=True)
class Request:
    photos: tuple[Photo, ...]
    cameras: Path | None


def model_in_use(options: Options) -> str | None:
    """The pretrained model that this job may call on."""
    return None


def place(photos: Sequence[Photo], options: Options, work: Path, advance: Advance, tell: Callable[[str], None]) -> None:
    """Leave SOLVE_FILE and colmap/ in `work`."""
    run_apart("solve.jobs:solve_photos", Request(tuple(photos), options.cameras), work, advance)


def why_no_depth(solve: Solve, options: Options) -> str | None:
    """The message for a job that ends with its cameras, although more was asked for."""
    return None
