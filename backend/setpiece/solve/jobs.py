"""What the solver's process is asked to do for photos."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..core import store
from ..core.values import Photo, Solve
from ..events import Advance
from ..export.colmap import write_colmap
from ..guided import proposals
from ..placing import NOTES_FILE, SOLVE_FILE, Request
from .cameras import adopt, solve


def solve_photos(request: Request, folder: Path, advance: Advance) -> None:
    solved = adopt(request.photos, request.cameras, advance) if request.cameras else solve(request.photos, advance)
    _leave(request.photos, solved, folder)


def solve_proposed(request: proposals.Request, folder: Path, advance: Advance) -> None:
    """Leaves the folder as it is unless the result is better."""
    from ..guided.solution import solve_guided  # most jobs need none of what this loads

    if solved := solve_guided(request, advance):
        _leave(request.photos, solved, folder)


def solve_alone(request: proposals.Request, folder: Path, advance: Advance) -> None:
    from .single import solve_single

    solved, notes = solve_single(request.photos[0], next(iter(request.proposals), None))
    store.save(notes, folder / NOTES_FILE)
    _leave(request.photos, solved, folder)


def _leave(photos: Sequence[Photo], solved: Solve, folder: Path) -> None:
    write_colmap(photos, solved, folder / "colmap")
    store.save(solved, folder / SOLVE_FILE)
