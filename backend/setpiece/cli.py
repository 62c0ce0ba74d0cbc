"""The `setpiece` command. Heavy imports wait until a command needs them."""

from __future__ import annotations

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import __version__
from .errors import InputError
from .events import Event, Failed, Finished, Listener, to_line
from .options import ABOUT, BOX_NUMBERS, Options
from .records import rebuild
from .tether import exit_when_input_closes

_FORMS: dict[str, dict[str, Any]] = {
    "only": {"type": lambda text: tuple(word.strip() for word in text.split(",")), "metavar": "OUTPUT,..."},
    "triangles": {"type": int, "metavar": "COUNT"},
    "splats": {"type": int, "metavar": "COUNT"},
    "box": {"type": float, "nargs": len(BOX_NUMBERS), "metavar": BOX_NUMBERS},
    "focal": {"type": float, "metavar": "MM"},
    "sensor": {"type": float, "metavar": "MM"},
    "fps": {"type": float, "metavar": "RATE"},
    "masks": {"type": Path, "metavar": "FOLDER"},
    "cameras": {"type": Path, "metavar": "COLMAP_FOLDER"},
    "reuse": {"type": Path, "metavar": "RESULT"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("setpiece", description="Photos in; cameras, a textured mesh and splats out.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    driven = argparse.ArgumentParser(add_help=False)
    driven.add_argument("--json", action="store_true", help="Print progress as one JSON object a line")
    driven.add_argument("--tethered", action="store_true", help="Exit as soon as standard input closes")

    job = commands.add_parser("reconstruct", parents=[driven], help="Turn photos into a result folder")
    job.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="JPEG or PNG photos, or folders of them")
    job.add_argument("-o", "--output", required=True, type=Path, metavar="RESULT", help="The result folder")
    for name, about in ABOUT.items():
        default = getattr(Options(), name)
        shown = ",".join(default) if isinstance(default, tuple) else default
        form = _FORMS.get(name, {"metavar": "|".join(about.choices)})
        job.add_argument(
            f"--{name}", default=default, help=about.help + (f" (default: {shown})" if shown else ""), **form
        )
    job.add_argument("--blend", type=Path, metavar="FILE", help="Also save a .blend")
    job.add_argument("--blender", type=Path, metavar="PATH", help="Default: blender on PATH, else an importable bpy")

    commands.add_parser("warm", parents=[driven], help="Compile the kernels now, so that the first job need not")
    commands.add_parser("doctor", help="Report versions, the device and what is wrong")
    return parser


def _reconstruct(words: argparse.Namespace, listen: Listener) -> None:
    from .blend import find_blender, save_blend
    from .pipeline import reconstruct

    options = rebuild(Options, vars(words))
    blender = find_blender(words.blender) if words.blend else None
    reconstruct(words.inputs, words.output, options, listen)
    if blender:
        save_blend(blender, words.output, words.blend)
    listen(Finished(str(words.output.absolute())))


def _print_line(event: Event) -> None:
    print(to_line(event), flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """0 when done, 2 when the input or the options are at fault, 1 for anything else."""
    words = _parser().parse_args(arguments)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # our own threads fill the cores, and OpenBLAS's would spin beside them
    if words.command == "doctor":
        from . import doctor

        return doctor.main()
    if words.tethered:
        exit_when_input_closes()
    from .terminal import Terminal

    listen: Listener = _print_line if words.json else Terminal()
    try:
        if words.command == "warm":
            from .warm import warm

            warm(listen)
        else:
            _reconstruct(words, listen)
    except InputError as error:
        listen(Failed(str(error)))
        return 2
    except KeyboardInterrupt:
        listen(Failed("Stopped. Finished stages are kept for the next run."))
        return 1
    except Exception as error:
        traceback.print_exc(file=sys.stderr)
        listen(Failed(f"{type(error).__name__}: {error}"))
        return 1
    return 0
