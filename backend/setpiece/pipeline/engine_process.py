"""The process in which an `api.Engine` runs its jobs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..core.records import rebuild
from ..events import Listener
from ..options import Options
from ..process.worker import serve
from .solver_process import solver_ready


def _answer(request: dict[str, Any], listen: Listener) -> None:
    with solver_ready(result := Path(request["result"]), request["keep_solver"]):
        from .running import reconstruct  # in here, so that a library that cannot load is an answer like any other

        reconstruct([Path(path) for path in request["inputs"]], result, rebuild(Options, request["options"]), listen)


if __name__ == "__main__":
    serve(_answer)
