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
from ..events import Advance, Failed, Listener, Progress
from ..process.lines import from_line
from .children import CommandFailed, lines_of
from .locks import Wheel, read_lock
from .plan import ISOLATED, PACKAGE, Plan
from .unpack import check_hash, check_room, unpack

LARGE = 15e6  # bytes. Such a wheel gets a pip call of its own, which gives progress and keeps a finished download
DOWNLOAD_PACE, INSTALL_PACE = 1e7, 1.5e7  # bytes a second. Rough: they only share out the progress bar
COMPILE_SECONDS = 60
# A .pth file. PyTorch needs a newer C++ runtime than Blender 4's or many a system's, so Windows looks at ours first.
FIND_LIBRARIES = """\
import os, site, sys; site.addsitedir(os.path.join(os.path.dirname(sys.prefix), {0!r}))
import os, sys; os.name == "nt" and os.add_dll_directory(os.path.join(os.path.dirname(sys.prefix), {0!r}))
"""


def set_up(plan: Plan, online: bool, tell: Listener) -> None:
    with _alone(plan.folder):
        stale, missing = plan.stale(), plan.to_download()
        if missing and not online:
            raise InputError("The engine's libraries have to be downloaded first.")
        check_room(plan.libraries)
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
        for line in _pip_download(plan, batch, arriving):
            if len(batch) == 1 and (received := re.match(r"Progress (\d+) of", line)):
                advance(min(1, (done + int(received[1])) / _size(wheels)))
        for path in arriving.glob("*.whl"):
            path.replace(plan.downloads / path.name)
        done += _size(batch)
        advance(done / _size(wheels))


def _pip_download(plan: Plan, wheels: list[Wheel], folder: Path) -> Iterator[str]:
    """The folder takes pip's temporary files too, so that a cancelled pip leaves nothing in the system's."""
    folder.mkdir(parents=True, exist_ok=True)
    requirements = folder / "requirements.txt"
    requirements.write_text("".join(wheel.line() for wheel in wheels), encoding="utf-8")
    pip = [plan.python, *ISOLATED, plan.pip / "pip", "download", "--dest", folder, "-r", requirements]
    exact = ["--no-deps", "--only-binary=:all:", "--no-cache-dir", *wheels[0].index_arguments()]
    unattended = ["--progress-bar=raw", "--disable-pip-version-check", "--no-input"]
    return lines_of([*map(str, pip), *exact, *unattended], TMPDIR=str(folder))


def _install(plan: Plan, wheels: list[Wheel], advance: Advance) -> None:
    for wheel in wheels:
        check_hash(wheel, plan.file_of(wheel))
    plan.stamp_file("libraries").unlink(missing_ok=True)
    shutil.rmtree(plan.environment)
    shutil.rmtree(plan.libraries)
    _link(plan)
    for count, wheel in enumerate(wheels, 1):
        unpack(plan.file_of(wheel), plan.libraries)
        advance(_size(wheels[:count]) / _size(wheels))
    plan.stamp_file("torch").write_text(plan.torch, encoding="utf-8")
    _stamp(plan, "libraries")
    shutil.rmtree(plan.downloads, ignore_errors=True)


def _compile(plan: Plan, advance: Advance) -> None:
    plan.stamp_file("code").unlink(missing_ok=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(plan.environment)}))
    (site / "libraries.pth").write_text(FIND_LIBRARIES.format(plan.libraries.name), encoding="ascii")
    for folder in (site, plan.libraries):  # an engine of version 0.1 has its code and libraries in the first
        shutil.rmtree(folder / PACKAGE.name, ignore_errors=True)
    shutil.copytree(PACKAGE, plan.libraries / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    for line in lines_of([plan.python, *ISOLATED, "-m", "setpiece", "warm", "--json"]):
        match from_line(line):
            case Progress(overall=overall):
                advance(overall)
            case Failed(text):
                raise CommandFailed(text)
    _stamp(plan, "code")


def _batches(wheels: list[Wheel]) -> list[list[Wheel]]:
    small = [wheel for wheel in wheels if wheel.size < LARGE]
    return [batch for batch in (small, *([wheel] for wheel in wheels if wheel not in small)) if batch]


def _size(wheels: list[Wheel]) -> int:
    return sum(wheel.size for wheel in wheels)


def _stamp(plan: Plan, part: str) -> None:
    plan.stamp_file(part).write_text(plan.wanted(part), encoding="utf-8")
