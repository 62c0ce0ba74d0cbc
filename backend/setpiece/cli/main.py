"""The `setpiece` command. Heavy imports wait until a command needs them."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from ..core.records import rebuild
from ..errors import InputError
from ..events import Event, Failed, Finished, Listener, Notice
from ..options import ABOUT, BOX_NUMBERS, Options, flag
from ..process.faults import is_expected, message, watch_threads
from ..process.lifetime import exit_when_input_closes
from ..process.lines import to_line
from ..process.worker import ONE_BLAS_THREAD
from ..result.wording import diverted, printable
from . import models

_FORMS: dict[str, dict[str, Any]] = {
    "only": {"type": lambda text: tuple(word.strip() for word in text.split(",")), "metavar": "OUTPUT,..."},
    "triangles": {"type": int, "metavar": "COUNT"},
    "splats": {"type": int, "metavar": "COUNT"},
    "box": {"type": float, "nargs": len(BOX_NUMBERS), "metavar": BOX_NUMBERS},
    "focal": {"type": float, "metavar": "MM"},
    "sensor": {"type": float, "metavar": "MM"},
    "fps": {"type": float, "metavar": "RATE"},
    "marker_size": {"type": float, "metavar": "METRES"},
    "masks": {"type": Path, "metavar": "FOLDER"},
    "cameras": {"type": Path, "metavar": "PATH"},
    "reuse": {"type": Path, "metavar": "RESULT"},
}


def _parser() -> argparse.ArgumentParser:
    about = "Photos or footage in; cameras, a textured mesh and splats out."
    parser = argparse.ArgumentParser("setpiece", description=about)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    driven = argparse.ArgumentParser(add_help=False)
    driven.add_argument("--json", action="store_true", help="Print progress as one JSON object a line")
    driven.add_argument("--tethered", action="store_true", help="Exit as soon as standard input closes")

    job = commands.add_parser("reconstruct", parents=[driven], help="Turn photos or footage into a result folder")
    about = "Photos, folders of them, a video, or a numbered sequence such as plate.####.exr"
    job.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=about)
    job.add_argument("-o", "--output", required=True, type=Path, metavar="RESULT", help="The result folder")
    _add_options(job)
    job.add_argument("--blend", type=Path, metavar="FILE", help="Also save a .blend")
    job.set_defaults(run=_reconstruct)

    batch = commands.add_parser("batch", help="Make a result and a .blend for each of many shots")
    batch.add_argument("source", type=Path, metavar="SHOTS", help="A folder of shots, or a TOML list")
    batch.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help="For results and the summary")
    batch.add_argument("--list", action="store_true", help="Only print the shots and their inputs")
    batch.add_argument("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler, or that of this .json file")
    _add_options(batch)
    batch.add_argument("--no-blend", action="store_true", help="Save no .blend files")
    batch.set_defaults(run=_batch)

    for command in (job, batch):
        about = "Default: blender on PATH, else an importable bpy"
        command.add_argument("--blender", type=Path, metavar="PATH", help=about)
    models.add_parser(commands, driven)
    commands.choices["models"].set_defaults(run=models.run)
    sheet = commands.add_parser("markers", help="Write a sheet of markers to print, for --marker-size")
    sheet.add_argument("file", type=Path, metavar="FILE.pdf")
    sheet.set_defaults(run=_markers)
    about = "Compile the kernels now, so that the first job need not"
    commands.add_parser("warm", parents=[driven], help=about).set_defaults(run=_warm)
    commands.add_parser("doctor", help="Report versions, the device and what is wrong").set_defaults(run=_doctor)
    return parser


def _add_options(command: argparse.ArgumentParser) -> None:
    """Only the flags that are given appear among the words, so that they can go before a list's defaults."""
    for name, about in ABOUT.items():
        default = getattr(Options(), name)
        shown = ",".join(default) if isinstance(default, tuple) else default
        form = _FORMS.get(name, {"metavar": "|".join(about.choices)})
        text = about.help + (f" (default: {shown})" if shown else "")
        command.add_argument(flag(name), default=argparse.SUPPRESS, help=text, **form)


def _reconstruct(words: argparse.Namespace, listen: Listener) -> None:
    from ..api import check_job
    from ..export.blend import BlendSaver, find_blender
    from ..pipeline.solver_process import solver_ready

    options = rebuild(Options, vars(words))
    check_job(words.inputs, words.output, options, words.blend)
    blender = find_blender(words.blender) if words.blend else None
    with solver_ready(words.output):
        from ..pipeline.running import reconstruct

        reconstruct(words.inputs, words.output, options, listen)
    if blender:
        with contextlib.closing(BlendSaver(blender)) as saver:
            for text in diverted(words.blend, saver.save(words.output, words.blend)):
                listen(Notice(text))
    listen(Finished(str(words.output.absolute())))


def _batch(words: argparse.Namespace, listen: Listener) -> int:
    from .batch import run

    return run(words, listen)


def _markers(words: argparse.Namespace, listen: Listener) -> None:
    from ..export.marker_sheet import SIZE, write_sheet

    write_sheet(words.file)
    print(f"Print {printable(str(words.file))} at actual size, and reconstruct with --marker-size {SIZE:g}.")


def _warm(words: argparse.Namespace, listen: Listener) -> None:
    from .warm import warm

    warm(listen)


def _doctor(words: argparse.Namespace, listen: Listener) -> int:
    from . import doctor

    return doctor.main()


def _print_line(event: Event) -> None:
    print(to_line(event), flush=True)


@contextlib.contextmanager
def _stoppable() -> Iterator[None]:
    """A farm's SIGTERM ends a job as Ctrl+C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def main(arguments: Sequence[str] | None = None) -> int:
    """0 when done, 2 when the input or the options are at fault, 1 for anything else."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page, which may lack a user's name
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = _parser().parse_args(arguments, argparse.Namespace(json=False, tethered=False))
    os.environ.update(ONE_BLAS_THREAD)
    watch_threads()
    if words.tethered:
        exit_when_input_closes()
    from .terminal import Terminal

    listen: Listener = _print_line if words.json else Terminal()
    try:
        with _stoppable():
            return words.run(words, listen) or 0
    except (Exception, KeyboardInterrupt) as error:
        if not is_expected(error):
            traceback.print_exc(file=sys.stderr)
        listen(Failed(message(error)))
        return 2 if isinstance(error, InputError) else 1
