"""Brings a private engine up to date, one stale part at a time."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sqlite3
import sysconfig
import time
import venv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..events import Advance, Failed, Listener, Progress, from_line
from .children import CommandFailed, lines_of
from .locks import Wheel, read_lock
from .plan import PACKAGE, Plan

LARGE = 15e6  # bytes. Such a wheel gets a pip call of its own, which gives progress and keeps a finished download
DOWNLOAD_PACE, INSTALL_PACE = 1e7, 1.5e7  # bytes a second. Rough: they only share out the progress bar
COMPILE_SECONDS = 60


def set_up(plan: Plan, online: bool, tell: Listener) -> None:
    with _alone(plan.folder):
        stale, missing = plan.stale(), plan.to_download()
        if missing and not online:
            raise InputError("The engine's libraries have to be downloaded first.")
        libraries = read_lock(plan.lock) if "libraries" in stale else []
        steps: list[tuple[str, float, Callable[[Advance], None]]] = [
            ("Downloading libraries", _size(missing) / DOWNLOAD_PACE, partial(_download, plan, missing)),
            ("Installing libraries", _size(libraries) / INSTALL_PACE, partial(_install, plan, libraries)),
            ("Compiling kernels", COMPILE_SECONDS * ("code" in stale), partial(_compile, plan)),
        ]
        if "interpreter" in stale:
            _link(plan)
        start, done, total = time.monotonic(), 0.0, sum(weight for _, weight, _ in steps)
        for stage, weight, step in (step for step in steps if step[1]):

            def advance(fraction: float, stage: str = stage, done: float = done, weight: float = weight) -> None:
                overall = (done + fraction * weight) / total
                left = (time.monotonic() - start) * (1 / overall - 1) if overall > 0.1 else None
                tell(Progress(stage, fraction, overall, left))

            advance(0)
            try:
                step(advance)
            except CommandFailed as error:
                raise InputError(f"{stage} failed: {error}") from error
            done += weight


@contextlib.contextmanager
def _alone(folder: Path) -> Iterator[None]:
    """SQLite's is the standard library's one file lock that works everywhere and dies with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "set-up.lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise InputError("Another Blender is setting up the engine. Try again when it has finished.") from error
        yield


def _link(plan: Plan) -> None:
    """Point the environment at this Blender's Python, and keep its libraries."""
    for old in plan.python.parent.glob("python*"):
        old.unlink()
    venv.create(plan.environment, symlinks=os.name != "nt")
    _stamp(plan, "interpreter")


def _download(plan: Plan, wheels: list[Wheel], advance: Advance) -> None:
    arriving, done = plan.downloads / "arriving", 0
    for batch in _batches(wheels):
        shutil.rmtree(arriving, ignore_errors=True)
        arguments = ["download", "--dest", str(arriving), "--progress-bar=raw", "--no-cache-dir"]
        for line in _pip(plan, "".join(wheel.line() for wheel in batch), *arguments, *batch[0].index_arguments()):
            if len(batch) == 1 and (received := re.match(r"Progress (\d+) of", line)):
                advance(min(1, (done + int(received[1])) / _size(wheels)))
        for path in arriving.iterdir():
            path.replace(plan.downloads / path.name)
        done += _size(batch)
        advance(done / _size(wheels))


def _install(plan: Plan, wheels: list[Wheel], advance: Advance) -> None:
    plan.stamp_file("libraries").unlink(missing_ok=True)
    shutil.rmtree(plan.environment)
    _link(plan)
    done = 0
    for batch in _batches(wheels):
        files = "".join(f"{wheel.name} @ {plan.file_of(wheel).as_uri()}{wheel.hash_option}\n" for wheel in batch)
        list(_pip(plan, files, "install", "--isolated", "--no-index", "--no-compile", PIP_CONFIG_FILE=os.devnull))
        done += _size(batch)
        advance(done / _size(wheels))
    plan.stamp_file("torch").write_text(plan.torch, encoding="utf-8")
    _stamp(plan, "libraries")
    shutil.rmtree(plan.downloads)


def _compile(plan: Plan, advance: Advance) -> None:
    plan.stamp_file("code").unlink(missing_ok=True)
    copy = Path(sysconfig.get_path("purelib", "venv", {"base": str(plan.environment)})) / PACKAGE.name
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for line in lines_of([plan.python, "-I", "-u", "-m", "setpiece", "warm", "--json"]):
        match from_line(line):
            case Progress(overall=overall):
                advance(overall)
            case Failed(text):
                raise CommandFailed(text)
    _stamp(plan, "code")


def _pip(plan: Plan, lines: str, *arguments: str, **variables: str) -> Iterator[str]:
    scratch = plan.downloads / "scratch"  # so that a cancelled pip leaves nothing in the system's temporary folder
    scratch.mkdir(parents=True, exist_ok=True)
    requirements = scratch / "requirements.txt"
    requirements.write_text(lines, encoding="utf-8")
    exact = ["--no-deps", "--only-binary=:all:", "--disable-pip-version-check", "--no-input", "-r", str(requirements)]
    command = [str(plan.python), "-I", "-u", "-X", "utf8", str(plan.pip / "pip"), *arguments, *exact]
    return lines_of(command, TMPDIR=str(scratch), **variables)


def _batches(wheels: list[Wheel]) -> list[list[Wheel]]:
    small = [wheel for wheel in wheels if wheel.size < LARGE]
    return [batch for batch in (small, *([wheel] for wheel in wheels if wheel not in small)) if batch]


def _size(wheels: list[Wheel]) -> int:
    return sum(wheel.size for wheel in wheels)


def _stamp(plan: Plan, part: str) -> None:
    plan.stamp_file(part).write_text(plan.wanted(part), encoding="utf-8")
