"""What the solver's process is asked to do for photos."""

from __future__ import annotations

from pathlib import Path

from ..core import store
from ..events import Advance
from ..export.colmap import write_colmap
from ..placing import SOLVE_FILE, Request
from .cameras import adopt, solve


def solve_photos(request: Request, folder: Path, advance: Advance) -> None:
    solved = adopt(request.photos, request.cameras, advance) if request.cameras else solve(request.photos, advance)
    write_colmap(request.photos, solved, folder / "colmap")
    store.save(solved, folder / SOLVE_FILE)
