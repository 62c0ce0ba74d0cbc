"""A result folder: its cache of finished stages, and the swap that makes them the result."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from . import __version__
from .errors import InputError
from .schema import REPORT_FILE, SCENE_FILE, Scene, read_scene

CACHE = "cache"
ENTRIES = ("colmap", "plates", "shot", "mesh.glb", "splats.ply", REPORT_FILE)
# Backup programs pass over a folder with this file (bford.info/cachedir). It also tells our folders from others.
_TAG, _TAG_TEXT = "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n# Setpiece's cache. Safe to delete.\n"


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    earlier: Path | None  # another result, whose stages may be copied

    def stage(self, name: str, inputs: object, make: Callable[[Path], object]) -> Path:
        """The folder that `make` filled for these inputs, now or in an earlier run. It appears whole or not at all."""
        key = hashlib.sha256(repr((__version__, inputs)).encode()).hexdigest()[:16]
        folder = self.path / CACHE / f"{name}-{key}"
        if not folder.is_dir():
            work = self._scratch()
            if self.earlier and (done := self.earlier / CACHE / folder.name).is_dir():
                shutil.copytree(done, work, dirs_exist_ok=True)
            else:
                make(work)
            for outdated in folder.parent.glob(f"{name}-*"):
                shutil.rmtree(outdated.rename(outdated.with_name("outdated")))
            work.rename(folder)
        return folder

    def scene(self) -> Scene | None:
        """The finished result that is there now."""
        return read_scene(self.path) if (self.path / SCENE_FILE).exists() else None

    def publish(self, scene: Scene, stages: Sequence[Path]) -> None:
        """Replace the result with the stages' files. Everything is copied first, so that the swap is only renames."""
        work = self._scratch()
        for source in (stage / entry for stage in stages for entry in ENTRIES if (stage / entry).exists()):
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, work / source.name)
        (work / SCENE_FILE).write_text(scene.text(), encoding="utf-8")
        kept = {part.file for part in (scene.mesh, scene.splats) if part and not (work / part.file).exists()}
        for entry in (SCENE_FILE, *ENTRIES):
            if entry not in kept and (self.path / entry).exists():
                (self.path / entry).rename(work / f"old-{entry}")
        for entry in (*ENTRIES, SCENE_FILE):
            if (work / entry).exists():
                (work / entry).rename(self.path / entry)
        shutil.rmtree(work)

    def _scratch(self) -> Path:
        for name in ("outdated", "work"):
            shutil.rmtree(self.path / CACHE / name, ignore_errors=True)
        (work := self.path / CACHE / "work").mkdir()
        return work


def _refuse_foreign(path: Path) -> None:
    tag = path / CACHE / _TAG
    if (path / SCENE_FILE).exists():
        read_scene(path)
    elif any(not entry.name.startswith(".") for entry in path.iterdir()) and not (
        tag.is_file() and tag.read_bytes() == _TAG_TEXT.encode()
    ):
        raise InputError(f"{path} holds files that are not a Setpiece result. Choose a new or empty folder.")


@contextmanager
def open_result(path: Path, earlier: Path | None) -> Iterator[ResultFolder]:
    """Hold the folder for one job. If the job finishes no stage, a folder made for it is removed."""
    new, cache = not path.exists(), path / CACHE
    try:
        path.mkdir(parents=True, exist_ok=True)
        _refuse_foreign(path)
        cache.mkdir(exist_ok=True)
        lock = filelock.FileLock(cache / "lock").acquire(blocking=False)
        (cache / _TAG).write_bytes(_TAG_TEXT.encode())
    except filelock.Timeout:
        raise InputError(f"Another job is writing to {path}.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be used as a result folder: {error.strerror}.") from error
    try:
        with lock:
            yield ResultFolder(path, earlier)
    finally:
        if new and not any(cache.glob("*-*")):
            shutil.rmtree(path, ignore_errors=True)
