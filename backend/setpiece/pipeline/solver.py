"""What the solver's process does for each kind of request. Each loads only its own part of the solver."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import assert_never

from ..core import store
from ..core.values import Solution
from ..events import Advance
from ..export.colmap import write_colmap
from ..pretrained.proposals import GuidedRequest
from ..solve.gps import with_gps
from ..solve.photos.cameras import adopt, solve
from ..solve.shot.request import ShotRequest
from .requests import SOLUTION_FILE, PhotosRequest, Request, SingleRequest


def answer(request: Request, folder: Path, advance: Advance) -> None:
    """Leaves SOLUTION_FILE and colmap/ in `folder`, or raises InputError and leaves it as it is."""
    match request:
        case PhotosRequest(photos, None, size) if size:
            from ..solve.markers.cameras import solve_marked

            solution = Solution(whole := solve_marked(photos, size, advance))
        case PhotosRequest(photos, given):
            whole = adopt(photos, given, advance) if given else with_gps(photos, solve(photos, advance))
            solution = Solution(whole)
        case GuidedRequest(photos):
            from ..solve.guided.solution import solve_guided

            whole = solve_guided(request, advance)
            whole = replace(whole, scale=request.held.scale) if request.held else with_gps(photos, whole)
            solution = Solution(whole)
        case SingleRequest(photo, proposal):
            from ..solve.photos.single import solve_single

            photos, (whole, notices) = (photo,), solve_single(photo, proposal)
            solution = Solution(whole, tuple(notices))
        case ShotRequest():
            from ..solve.metres import solve_shot_to_scale

            photos, whole, solution = solve_shot_to_scale(request, folder, advance)
        case _:
            assert_never(request)
    write_colmap(photos, whole, folder / "colmap")
    store.save(solution, folder / SOLUTION_FILE)
