"""The add-on runs this with Blender's Python, and reads its events as it reads the engine's."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..errors import InputError
from ..events import Event, Failed
from ..process.lines import to_line
from .children import exit_when_stdin_closes
from .plan import Plan
from .steps import set_up


def tell(event: Event) -> None:
    print(to_line(event), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m setpiece.install")
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheels", type=Path)
    parser.add_argument("torch", choices=["cpu", "cuda"])
    parser.add_argument("--online", action="store_true", help="allow downloads")
    parser.add_argument("--afresh", action="store_true", help="redo the parts that are up to date too")
    given = parser.parse_args()
    exit_when_stdin_closes()
    try:
        set_up(Plan(given.folder, given.wheels, given.torch, given.afresh), given.online, tell)
    except (InputError, OSError) as error:
        tell(Failed(str(error)))
        return 2
    return 0


sys.exit(main())
