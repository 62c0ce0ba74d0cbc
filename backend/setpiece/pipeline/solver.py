"""What the solver's process does for each kind of request. Each loads only its own part of the solver."""

from __future__ import annotations

from pathlib import Path
from typing import assert_never

from ..core import store
from ..core.values import Solution
from ..events import Advance
from ..export.colmap import write_colmap
from ..pretrained.proposals import GuidedRequest
from ..solve.photos.cameras import adopt, solve
from ..solve.shot.request import ShotRequest
from .requests import SOLUTION_FILE, PhotosRequest, Request, SingleRequest


def answer(request: Request, folder: Path, advance: Advance) -> None:
    """Leaves SOLUTION_FILE and colmap/ in `folder`, or raises InputError and leaves it as it is."""
    match request:
        case PhotosRequest(photos, given):
            solution = Solution(whole := adopt(photos, given, advance) if given else solve(photos, advance))
        case GuidedRequest(photos):
            from ..solve.guided.solution import solve_guided

            solution = Solution(whole := solve_guided(request, advance))
        case SingleRequest(photo, proposal):
            from ..solve.photos.single import solve_single

            photos, (whole, notices) = (photo,), solve_single(photo, proposal)
            solution = Solution(whole, tuple(notices))
        case ShotRequest():
            from ..solve.shot.cameras import solve_shot

            photos, whole, solution = solve_shot(request, folder, advance)
        case _:
            assert_never(request)
    write_colmap(photos, whole, folder / "colmap")
    store.save(solution, folder / SOLUTION_FILE)
