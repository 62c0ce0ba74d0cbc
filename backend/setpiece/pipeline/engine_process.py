"""The process in which an `api.Engine` runs its jobs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..core.records import rebuild
from ..events import Listener
from ..options import Options
from ..process.worker import serve


def _answer(request: dict[str, Any], listen: Listener) -> None:
    from .running import reconstruct  # in here, so that a library that cannot load is an answer like any other
    from .solver_process import keep_solver

    if request["keep_solver"]:
        keep_solver()
    inputs = [Path(path) for path in request["inputs"]]
    reconstruct(inputs, Path(request["result"]), rebuild(Options, request["options"]), listen)


if __name__ == "__main__":
    serve(_answer)
