"""What a private engine is made of, and which of those parts are out of date."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from .locks import INSTALLER, Wheel, read_lock, this_lock_name

PACKAGE = Path(__file__).parents[1]
PARTS = ("libraries", "interpreter", "code")  # in the order in which they are made
ISOLATED = ("-I", "-u", "-X", "utf8")  # how an engine's Python is run


def interpreter_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


@dataclass(frozen=True)
class Plan:
    folder: Path  # the extension's user folder
    wheels: Path  # the lock files, and the wheels that came with the extension
    torch: str  # "cpu" or "cuda"
    afresh: bool = False  # redo even the parts that are up to date

    @property
    def environment(self) -> Path:
        return self.folder / "engine"

    @property
    def libraries(self) -> Path:
        """With the engine's code. The environment's own site-packages lies too deep for Windows' 260 characters."""
        return self.folder / "lib"

    @property
    def downloads(self) -> Path:
        return self.folder / "downloads"

    @property
    def python(self) -> Path:
        return interpreter_in(self.environment)

    @property
    def lock(self) -> Path:
        return self.wheels / this_lock_name(self.torch)

    @property
    def pip(self) -> Path:
        return self.wheels / read_lock(self.wheels / INSTALLER)[0].file

    def stale(self) -> list[str]:
        """A part is stale until its stamp is written, so an interrupted set-up is picked up again."""
        if self.afresh or self.stamp("libraries") != self.wanted("libraries"):
            return list(PARTS)
        lost = {"interpreter"} if not self.python.exists() else set()
        return [part for part in PARTS if part in lost or self.stamp(part) != self.wanted(part)]

    def to_download(self) -> list[Wheel]:
        if "libraries" not in self.stale():
            return []
        return [wheel for wheel in read_lock(self.lock) if not self.file_of(wheel).exists()]

    def file_of(self, wheel: Wheel) -> Path:
        carried = self.wheels / wheel.file
        return carried if carried.exists() else self.downloads / wheel.file

    def wanted(self, part: str) -> str:
        if part == "libraries":
            return hashlib.sha256(self.lock.read_bytes()).hexdigest()
        return f"{sys.executable} {sys.version}" if part == "interpreter" else _code_digest()

    def stamp_file(self, part: str) -> Path:
        return self.environment / f"{part}.stamp"

    def stamp(self, part: str) -> str:
        path = self.stamp_file(part)
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


@functools.cache
def _code_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(PACKAGE).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()
